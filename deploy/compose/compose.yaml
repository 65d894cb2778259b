# ./make-secrets.sh, and then `docker compose --profile cpu up`, or `--profile gpu`.
name: tensoryard

x-server: &server
  command:
    - --token-file=/run/secrets/tokens
    - --tls-cert=/run/secrets/tls.crt
    - --tls-key=/run/secrets/tls.key
    - --metrics-listen=0.0.0.0:9433
    - --metrics-password-file=/run/secrets/metrics-password
  secrets: [tokens, tls.crt, tls.key, metrics-password]
  ports: ["7433:7433"]
  networks:
    default:
      aliases: [tensoryard]
  volumes: [data:/data]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  restart: unless-stopped

services:
  cpu:
    <<: *server
    profiles: [cpu]
    build: { context: ../.., target: cpu }

  gpu:
    <<: *server
    profiles: [gpu]
    build: { context: ../.., target: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  prometheus:
    image: prom/prometheus:v3.5.0
    secrets: [metrics-password]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Like Prometheus, it is published to this machine alone. Nobody logs in, or can change it.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tensoryard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/tensoryard.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/tensoryard.yml:ro
      - ./grafana/tensoryard.json:/etc/grafana/dashboards/tensoryard.json:ro
    restart: unless-stopped

volumes:
  data:
  prometheus:

secrets:
  tokens: { file: secrets/tokens }
  tls.crt: { file: secrets/tls.crt }
  tls.key: { file: secrets/tls.key }
  metrics-password: { file: secrets/metrics-password }
