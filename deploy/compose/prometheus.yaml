global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [health.yaml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: checkrein
    authorization: {credentials_file: /run/secrets/read-token}
    static_configs: [{targets: ["checkrein:4319"]}]
