{{- include "autopilot.prepare" . }}
{{- range .Values.extraDeploy }}
---
{{ tpl (ternary . (toYaml .) (kindIs "string" .)) $ }}
{{- end }}
