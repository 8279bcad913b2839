{{- define "jewel.name" -}}
{{ ternary .Release.Name (printf "%s-jewel" .Release.Name) (contains "jewel" .Release.Name) }}
{{- end }}

{{- define "jewel.selector" -}}
app.kubernetes.io/name: jewel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "jewel.labels" -}}
{{ include "jewel.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "jewel.metadata" -}}
name: {{ include "jewel.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "jewel.labels" . | nindent 2 }}
{{- end }}

{{- define "jewel.scheme" -}}
{{ if .Values.api.tlsSecret }}https{{ else }}http{{ end }}
{{- end }}

{{- define "jewel.config" -}}
{{- if not (or .Values.api.tlsSecret .Values.api.allowPlaintext) }}
{{- fail "set api.tlsSecret, or api.allowPlaintext=true if the cluster's network is trusted" }}
{{- end }}
{{- if not .Values.config.switches }}
{{- fail "list at least one switch in config.switches" }}
{{- end }}
{{- if or .Values.config.api .Values.config.stateFolder }}
{{- fail "the chart sets config.api and config.stateFolder; use its values api and persistence" }}
{{- end -}}
stateFolder: /var/lib/jewel
api:
  listen: 0.0.0.0:8470
  {{- if .Values.api.tlsSecret }}
  tls: { cert: /run/jewel/tls/tls.crt, key: /run/jewel/tls/tls.key }
  {{- else }}
  allowPlaintext: true
  {{- end }}
  tokens:
    {{- range .Values.api.tokens }}
    - { name: {{ quote .name }}, role: {{ .role }}, file: {{ printf "/run/jewel/tokens/%s" .name | quote }} }
    {{- end }}
{{ toYaml .Values.config }}
{{- end }}
