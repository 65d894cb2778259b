global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tensoryard
    basic_auth:
      username: prometheus
      password_file: /run/secrets/metrics-password
    static_configs:
      - targets: ["tensoryard:9433"]
