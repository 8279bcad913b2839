apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "jewel.metadata" . | nindent 2 }}
data:
  jewel.yaml: |
    {{- include "jewel.config" . | nindent 4 }}
