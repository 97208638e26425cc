{{- if .Values.podMonitor.enabled }}
{{- range $suffix, $selector := include "autopilot.selectors" . | fromJson }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "autopilot.metadata" (list $ $suffix) | nindent 2 }}
    {{- with $.Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  podMetricsEndpoints:
    - { port: http, path: /metrics, interval: {{ $.Values.podMonitor.interval }} }
{{- end }}
{{- end }}
