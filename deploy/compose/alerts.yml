groups:
  - name: tensoryard
    rules:
      - alert: TensoryardDown
        expr: up{job="tensoryard"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      # With a data directory, memory is meant to stay full of names, so use alone is no alarm.
      - alert: TensoryardRefusingWork
        expr: sum by (instance) (rate(tensoryard_calls_total{code="RESOURCE_EXHAUSTED"}[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} refuses calls for lack of memory or disk" }
      - alert: TensoryardDiskFilling
        expr: predict_linear(tensoryard_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The disk of {{ $labels.instance }} will be full within six hours" }
      - alert: TensoryardBacklog
        expr: tensoryard_queued_commands > 10000
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tenant }} has {{ $value }} commands queued" }
      - alert: TensoryardTokensRefused
        expr: sum by (instance) (rate(tensoryard_calls_total{code="UNAUTHENTICATED"}[5m])) > 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} keeps refusing tokens" }
