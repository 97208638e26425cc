{{- include "autopilot.prepare" . }}
{{- $metrics := .Values.metrics }}
{{- $ports := ternary (list "http" "metrics") (list "http") $metrics.enabled }}
{{- if or $metrics.enabled $metrics.serviceMonitor.enabled }}
---
# It selects the members and the proxy. A port goes by its name, so a pod that lacks it is left out.
apiVersion: v1
kind: Service
metadata:
  {{- include "autopilot.metadata" (list . "-metrics" (dict "labels" (dict "redis-autopilot/metrics-of" .Group.name))) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "autopilot.partOf" . | nindent 4 }}
  ports:
    {{- range $ports }}
    - { {{ include "autopilot.servicePort" . }}, targetPort: {{ . }} }
    {{- end }}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "autopilot.metadata" (list . "" $metrics.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      redis-autopilot/metrics-of: {{ .Group.name | quote }}
  endpoints:
    {{- range $ports }}
    - port: {{ . }}
      path: /metrics
      {{- include "autopilot.copied" (list $ "serviceMonitor") | indent 6 }}
    {{- end }}
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "autopilot.metadata" (list . "" $metrics.prometheusRule) | nindent 2 }}
spec:
  groups:
    - name: redis-autopilot
      rules:
        {{- $alerts := .Files.Get "files/alerts.json" | replace "<namespace>" .Release.Namespace | replace "<group>" .Group.name }}
        {{- toYaml (concat (fromJsonArray $alerts) ($metrics.prometheusRule.rules | default list)) | nindent 8 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $labels := $metrics.dashboard.labels | default (dict "grafana_dashboard" "1") }}
  {{- include "autopilot.metadata" (list . "-dashboard" (dict "labels" $labels "annotations" $metrics.dashboard.annotations)) | nindent 2 }}
data:
  redis-autopilot.json: {{ .Files.Get "files/dashboard.json" | trim | toJson }}
{{- end }}
