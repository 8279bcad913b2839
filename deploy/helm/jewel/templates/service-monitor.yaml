{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "jewel.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alerts expect job="jewel", whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "jewel.selector" . | nindent 6 }}
  endpoints:
    - port: api
      scheme: {{ include "jewel.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      {{- if .Values.api.tlsSecret }}
      {{- $defaults := dict "serverName" (printf "%s.%s.svc" (include "jewel.name" .) .Release.Namespace) }}
      tlsConfig:
        {{- merge (dict) .Values.serviceMonitor.tlsConfig $defaults | toYaml | nindent 8 }}
      {{- end }}
{{- end }}
