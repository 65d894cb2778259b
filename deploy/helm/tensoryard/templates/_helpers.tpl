{{- define "tensoryard.name" -}}
{{- if contains .Chart.Name .Release.Name }}{{ .Release.Name }}
{{- else }}{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 52 | trimSuffix "-" }}{{ end }}
{{- end }}

{{- define "tensoryard.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "tensoryard.labels" -}}
{{ include "tensoryard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a list of the chart's context and a pod's name. */}}
{{- define "tensoryard.address" -}}
{{ last . }}.{{ include "tensoryard.name" (first .) }}.{{ (first .).Release.Namespace }}.svc:7433
{{- end }}

{{- define "tensoryard.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default (print .Chart.AppVersion (ternary "-cuda" "" .Values.gpu.enabled)) }}
{{- end }}

{{- define "tensoryard.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}

{{/* Takes a list of a tenant and a size. Helm would print a large plain number with an exponent. */}}
{{- define "tensoryard.quota" -}}
{{ first . }}={{ if kindIs "string" (last .) }}{{ last . }}{{ else }}{{ int64 (last .) }}{{ end }}
{{- end }}
