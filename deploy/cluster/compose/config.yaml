version: 1

listen:
  public_url: http://localhost:4319

cluster:
  postgres: postgresql://checkrein@postgres/checkrein
  kafka:
    bootstrap.servers: kafka:9092
