apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "autopilot.metadata" (list . "") | nindent 2 }}
data:
  bootstrap-expect: {{ max 1 .Values.replicas | quote }}
  {{- include "autopilot.files" . | nindent 2 }}
  {{- if (.Values.proxy).enabled }}
  proxy.yaml: |
    {{- include "autopilot.proxy.settings" . | nindent 4 }}
  {{- end }}
