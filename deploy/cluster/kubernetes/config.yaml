# The configuration of every role. Exporters and receivers of alerts go here too.
version: 1

listen:
  public_url: http://localhost:4319 # for links in alerts; right for `kubectl port-forward`

# Your own Kafka and PostgreSQL. The passwords are keys of the Secret.
cluster:
  postgres: postgresql://checkrein@postgres.example.com/checkrein?sslmode=require
  kafka:
    bootstrap.servers: kafka.example.com:9093
    security.protocol: SASL_SSL
    sasl.mechanism: SCRAM-SHA-512
    sasl.username: checkrein
    sasl.password: ${KAFKA_PASSWORD}
