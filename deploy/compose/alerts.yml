groups:
  - name: tensoryard
    rules:
      - alert: TensoryardDown
        expr: up{job="tensoryard"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: TensoryardFault
        expr: increase(tensoryard_failures_total{code=~"DATA_LOSS|INTERNAL|UNKNOWN"}[15m]) > 0
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.tenant }} got {{ $labels.code }}; the log has the error" }
      # With a data directory, memory is meant to stay full of names, so use alone is no alarm.
      - alert: TensoryardRefusingWork
        expr: increase(tensoryard_failures_total{code="RESOURCE_EXHAUSTED"}[5m]) >= 10
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tenant }} is refused work for lack of memory or disk" }
      - alert: TensoryardTokensRefused
        expr: increase(tensoryard_failures_total{code=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m]) >= 10
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} keeps refusing tokens: {{ $labels.code }}" }
      # Healthy programs get some of the other errors too, as when they wait for a name.
      - alert: TensoryardClientsFailing
        expr: >-
          rate(tensoryard_failures_total{code!~"DATA_LOSS|INTERNAL|UNKNOWN|RESOURCE_EXHAUSTED|UNAUTHENTICATED|PERMISSION_DENIED"}[5m]) > 10
        for: 15m
        labels: { severity: info }
        annotations: { summary: "{{ $labels.tenant }} keeps getting {{ $labels.code }}" }
      - alert: TensoryardReloadFailed
        expr: tensoryard_settings_stale == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} still runs on its old {{ $labels.what }}" }
      - alert: TensoryardRuleWithoutTenant
        expr: tensoryard_rule_without_tenant == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has a quota or share of no tenant, and will not restart" }
      - alert: TensoryardCertificateExpiring
        expr: tensoryard_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations: { summary: "The certificate of {{ $labels.instance }} expires within two weeks" }
      - alert: TensoryardDiskFilling
        expr: predict_linear(tensoryard_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The disk of {{ $labels.instance }} will be full within six hours" }
      - alert: TensoryardDiskQuotaNearlyFull
        expr: tensoryard_tenant_disk_used_bytes / tensoryard_tenant_disk_limit_bytes > 0.9
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tenant }} has used nine tenths of its disk quota" }
      - alert: TensoryardUpkeepFailing
        expr: increase(tensoryard_upkeep_failures_total[15m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} cannot compact or expire names" }
      - alert: TensoryardBacklog
        expr: tensoryard_queued_commands > 10000
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tenant }} has {{ $value }} commands queued" }
