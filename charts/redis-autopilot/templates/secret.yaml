{{- include "autopilot.prepare" . }}
{{- with (.Group.password).text }}
apiVersion: v1
kind: Secret
metadata:
  {{- /* It outlives the release as the volumes do, so clients need no new password after a reinstall. */}}
  {{- include "autopilot.metadata" (list $ "" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | nindent 2 }}
data:
  password: {{ b64enc . | quote }}
{{- end }}
