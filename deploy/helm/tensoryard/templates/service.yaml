# Headless, since a session and its tensors live in one replica.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tensoryard.name" . }}
  labels: {{- include "tensoryard.labels" . | nindent 4 }}
spec:
  clusterIP: None
  {{- if .Values.dask.enabled }}
  # A worker reaches its own replica by name, before the pod is ready.
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{- include "tensoryard.selector" . | nindent 4 }}
  ports:
    - { name: grpc, port: 7433, appProtocol: grpc }
    {{- if .Values.metrics.enabled }}
    - { name: metrics, port: 9433 }
    {{- end }}
