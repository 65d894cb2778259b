{{- $quotas := list }}
{{- range $tenant, $size := .Values.quotas }}{{ $quotas = append $quotas (include "tensoryard.quota" (list $tenant $size)) }}{{ end }}
{{- $diskQuotas := list }}
{{- range $tenant, $size := .Values.diskQuotas }}{{ $diskQuotas = append $diskQuotas (include "tensoryard.quota" (list $tenant $size)) }}{{ end }}
# The daemon follows this file, so an upgrade that changes only these settings restarts no pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tensoryard.name" . }}
  labels: {{- include "tensoryard.labels" . | nindent 4 }}
data:
  server.toml: |
    quota = {{ toRawJson $quotas }}
    disk-quota = {{ toRawJson $diskQuotas }}
    share = {{ toRawJson (.Values.shares | default list) }}
