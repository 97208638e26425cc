{{- include "autopilot.prepare" . }}
{{- if .Values.podMonitor.enabled }}
{{- range $suffix, $selector := include "autopilot.selectors" . | fromJson }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "autopilot.metadata" (list $ $suffix $.Values.podMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  podMetricsEndpoints:
    {{- range ternary (list "http" "metrics") (list "http") (and $.Values.metrics.enabled (not $suffix)) }}
    - port: {{ . }}
      path: /metrics
      {{- include "autopilot.copied" (list $ "podMonitor") | indent 6 }}
    {{- end }}
{{- end }}
{{- end }}
