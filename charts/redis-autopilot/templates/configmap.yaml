{{- include "autopilot.prepare" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "autopilot.metadata" (list . "") | nindent 2 }}
data:
  bootstrap-expect: {{ max 1 .Values.replicas | quote }}
  redis-image: {{ .Group.redisImage | quote }}
  {{- include "autopilot.files" . | nindent 2 }}
  users.yaml: |
    {{- include "autopilot.users" . | nindent 4 }}
  {{- if .Values.proxy.enabled }}
  proxy.yaml: |
    {{- include "autopilot.proxy.settings" . | nindent 4 }}
  {{- end }}
