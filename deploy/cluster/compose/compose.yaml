# A cluster on one machine, for a trial. Its Kafka and PostgreSQL have no replicas. See docs/cluster.md.
name: checkrein-cluster

x-checkrein: &checkrein
  image: checkrein
  pull_policy: never # the service `receiver` builds it
  restart: unless-stopped
  environment:
    CHECKREIN_CONFIG: /etc/checkrein/config.yaml
    CHECKREIN_TOKEN: ${CHECKREIN_TOKEN:?set it to the token that agents will send}
    CHECKREIN_READ_TOKEN: ${CHECKREIN_READ_TOKEN:?set it to another token, for reading}
    CHECKREIN_REDACTION_KEY: ${CHECKREIN_REDACTION_KEY:?set it to 64 random hex digits}
    PGPASSWORD: ${PGPASSWORD:?set it to a password for the database}
  volumes: ["./config.yaml:/etc/checkrein/config.yaml:ro"]
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

services:
  receiver:
    <<: *checkrein
    build: {context: ../../.., dockerfile: deploy/Dockerfile, args: {EXTRAS: cluster}}
    pull_policy: build
    command: [serve, --host, 0.0.0.0, --role, receiver]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]

  worker:
    <<: *checkrein
    command: [serve, --host, 0.0.0.0, --role, worker]
    deploy: {replicas: 3}

  web:
    <<: *checkrein
    command: [serve, --host, 0.0.0.0, --role, web]
    ports: ["127.0.0.1:4319:4319"]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      start_period: 60s

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: checkrein
      POSTGRES_PASSWORD: ${PGPASSWORD:?set it to a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, checkrein]
      start_period: 60s

volumes:
  kafka:
  postgres:
