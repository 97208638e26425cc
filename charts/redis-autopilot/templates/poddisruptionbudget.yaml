{{- include "autopilot.prepare" . }}
{{- if (.Values.podDisruptionBudget).enabled }}
{{- range $suffix, $selector := include "autopilot.selectors" . | fromJson }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "autopilot.metadata" (list $ $suffix) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
