apiVersion: 1
providers:
  - { name: tensoryard, type: file, options: { path: /etc/grafana/dashboards } }
