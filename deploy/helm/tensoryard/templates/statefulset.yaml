{{- if not (or .Values.insecure (and .Values.tokenSecret .Values.tls.secret)) }}
{{- fail "set tokenSecret and tls.secret, or insecure=true" }}
{{- end }}
{{- if and .Values.metrics.enabled (not (or .Values.insecure .Values.metrics.passwordSecret)) }}
{{- fail "metrics need metrics.passwordSecret, or insecure=true" }}
{{- end }}
{{- $secrets := dict "tokens" .Values.tokenSecret "tls" .Values.tls.secret "metrics" .Values.metrics.passwordSecret }}
{{- $resources := deepCopy .Values.resources }}
{{- if .Values.gpu.enabled }}
{{- $resources = merge $resources (dict "limits" (dict .Values.gpu.resource 1)) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "tensoryard.name" . }}
  labels: {{- include "tensoryard.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "tensoryard.name" . }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "tensoryard.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tensoryard.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- if and .Values.gpu.enabled .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ quote .Values.gpu.runtimeClassName }}
      {{- end }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 10 }}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 7433
        runAsGroup: 7433
        fsGroup: 7433
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: {{ include "tensoryard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            # The kubelet's gRPC probes cannot use TLS.
            - --health-listen=0.0.0.0:7434
            - --config=/config/server.toml
            - --log-format=json
            - --drain-timeout={{ .Values.drainSeconds }}
            - --device={{ ternary "cuda:0" "cpu" .Values.gpu.enabled }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- if .Values.tokenSecret }}
            - --token-file=/secrets/tokens/tokens
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            {{- end }}
            {{- if .Values.tls.mutual }}
            - --tls-client-ca=/secrets/tls/ca.crt
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - --metrics-listen=0.0.0.0:9433
            {{- if .Values.metrics.passwordSecret }}
            - --metrics-password-file=/secrets/metrics/password
            {{- end }}
            {{- end }}
            {{- if .Values.dask.enabled }}
            {{- range until (int .Values.replicas) }}
            - --peer={{ include "tensoryard.address" (list $ (printf "%s-%d" (include "tensoryard.name" $) .)) }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --peer-ca=/secrets/tls/ca.crt
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7433 }
            {{- if .Values.metrics.enabled }}
            - { name: metrics, containerPort: 9433 }
            {{- end }}
          startupProbe: { grpc: { port: 7434 }, periodSeconds: 2, failureThreshold: 150 }
          readinessProbe: { grpc: { port: 7434 }, periodSeconds: 5, timeoutSeconds: 3 }
          livenessProbe: { grpc: { port: 7434 }, timeoutSeconds: 5, failureThreshold: 6 }
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext: {{- include "tensoryard.confined" . | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /config, readOnly: true }
            {{- range $name, $secret := $secrets }}{{ if $secret }}
            - { name: {{ $name }}, mountPath: /secrets/{{ $name }}, readOnly: true }
            {{- end }}{{ end }}
        {{- if .Values.dask.enabled }}
        {{- include "tensoryard.worker" . | nindent 8 }}
        {{- end }}
      volumes:
        - { name: config, configMap: { name: {{ include "tensoryard.name" . }} } }
        {{- if .Values.dask.enabled }}
        - { name: scratch, emptyDir: {} }
        {{- end }}
        {{- if not .Values.persistence.enabled }}
        - { name: data, emptyDir: {} }
        {{- end }}
        {{- range $name, $secret := $secrets }}{{ if $secret }}
        - { name: {{ $name }}, secret: { secretName: {{ quote $secret }}, defaultMode: 0440 } }
        {{- end }}{{ end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: { requests: { storage: {{ .Values.persistence.size }} } }
  {{- end }}
