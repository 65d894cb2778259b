{{- define "tensoryard.worker" -}}
- name: dask-worker
  image: {{ required "dask.enabled needs dask.image" .Values.dask.image | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  command: [dask, worker]
  args:
    - {{ required "dask.enabled needs dask.scheduler" .Values.dask.scheduler | quote }}
    - --name=$(POD_NAME)
    # The kubelet restarts it, and the daemon does the computing.
    - --no-nanny
    - --nthreads=2
    # Left to itself, Dask takes the pod's limit times its threads over the node's cores.
    - --memory-limit=$(MEMORY_LIMIT)
    - --no-dashboard
    {{- range .Values.dask.extraArgs }}
    - {{ quote . }}
    {{- end }}
  env:
    - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
    - { name: MEMORY_LIMIT, valueFrom: { resourceFieldRef: { resource: limits.memory } } }
    - { name: TENSORYARD_SERVER, value: {{ include "tensoryard.address" (list . "$(POD_NAME)") | quote }} }
    {{- if .Values.tokenSecret }}
    - name: TENSORYARD_TOKEN
      valueFrom:
        secretKeyRef:
          name: {{ required "tokenSecret needs dask.tokenSecret" .Values.dask.tokenSecret | quote }}
          key: token
    {{- end }}
    {{- if .Values.tls.secret }}
    - { name: TENSORYARD_TLS_CA, value: /secrets/tls/ca.crt }
    {{- end }}
    {{- if .Values.tls.mutual }}
    - { name: TENSORYARD_TLS_CERT, value: /secrets/tls/tls.crt }
    - { name: TENSORYARD_TLS_KEY, value: /secrets/tls/tls.key }
    {{- end }}
  resources: {{- toYaml .Values.dask.resources | nindent 4 }}
  securityContext: {{- include "tensoryard.confined" . | nindent 4 }}
  volumeMounts:
    - { name: scratch, mountPath: /tmp }
    {{- if .Values.tls.mutual }}
    - { name: tls, mountPath: /secrets/tls, readOnly: true }
    {{- else if .Values.tls.secret }}
    # Tasks are anyone's code, and need not see the server's key.
    - { name: tls, mountPath: /secrets/tls/ca.crt, subPath: ca.crt, readOnly: true }
    {{- end }}
{{- end }}
