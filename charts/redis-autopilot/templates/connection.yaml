{{- include "autopilot.prepare" . }}
{{- if .Values.connectionSecret.enabled }}
{{- $host := printf "%s-%s.%s.svc" .Group.name (ternary "proxy" "primary" .Values.proxy.enabled) .Release.Namespace }}
{{- /* The password of an existing Secret is not copied: the copy would go stale, and be kept in Helm's history. */}}
{{- $password := regexReplaceAll "[\\r\\n]+$" ((.Group.password).text | default "") "" }}
{{- $login := ternary "" (printf "default:%s@" (urlquery $password | replace "+" "%20")) (empty $password) }}
{{- $scheme := ternary "redis" "rediss" (empty .Values.tls.existingSecret) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "autopilot.metadata" (list . "-connection") | nindent 2 }}
data:
  type: {{ b64enc "redis" }}
  host: {{ b64enc $host | quote }}
  port: {{ b64enc "6379" }}
  uri: {{ printf "%s://%s%s:6379" $scheme $login $host | b64enc | quote }}
  {{- with $password }}
  password: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
