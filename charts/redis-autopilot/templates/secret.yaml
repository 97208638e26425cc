{{- include "autopilot.prepare" . }}
{{- with (.Group.password).text }}
apiVersion: v1
kind: Secret
metadata:
  {{- /* It outlives the release as the volumes do, so clients need no new password after a reinstall. */}}
  {{- $annotations := dict "helm.sh/resource-policy" "keep" "redis-autopilot/redis-image" $.Group.redisImage }}
  {{- include "autopilot.metadata" (list $ "" (dict "annotations" $annotations)) | nindent 2 }}
data:
  password: {{ b64enc . | quote }}
{{- end }}
