# Checkrein with Jaeger, Prometheus, Alertmanager and Grafana, for one machine. See docs/deploy.md.
name: checkrein

services:
  checkrein:
    image: checkrein
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    pull_policy: build
    restart: unless-stopped
    environment:
      CHECKREIN_CONFIG: /etc/checkrein/config.yaml
      CHECKREIN_TOKEN: ${CHECKREIN_TOKEN:?set it to the token that agents will send}
      CHECKREIN_READ_TOKEN: ${CHECKREIN_READ_TOKEN:?set it to another token, for reading}
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:4319:4319"]
    volumes:
      - ./checkrein.yaml:/etc/checkrein/config.yaml:ro
      - checkrein:/var/lib/checkrein
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s

  jaeger:
    image: jaegertracing/all-in-one:1.75.0
    restart: unless-stopped
    command: [--memory.max-traces=50000]
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [read-token]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/health.yaml:/etc/prometheus/health.yaml:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.3.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/checkrein.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/checkrein.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/checkrein.yaml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/checkrein.json:ro

secrets:
  read-token: {environment: CHECKREIN_READ_TOKEN}

volumes:
  checkrein:
  prometheus:
  alertmanager:
