{{- include "autopilot.prepare" . }}
{{- if .Values.networkPolicy.enabled }}
{{- range $suffix, $selector := include "autopilot.selectors" . | fromJson }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "autopilot.metadata" (list $ $suffix) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # The members and the proxy, whatever labels they had before an upgrade, and the pod of `helm test`.
    - from:
        - podSelector: { matchLabels: { {{ include "autopilot.selector" $ }} } }
        - podSelector: { matchLabels: { {{ include "autopilot.proxy.selector" $ }} } }
        - podSelector:
            matchLabels:
              {{- include "autopilot.labels" $ | nindent 14 }}
    {{- /* A rule with an empty `from` would admit everyone. */}}
    {{- with $.Values.networkPolicy.clients }}
    - from: {{ toJson . }}
      ports: [{ port: 6379 }{{ if not $suffix }}, { port: 26379 }{{ end }}]
    {{- end }}
    {{- with $.Values.networkPolicy.monitors }}
    - from: {{ toJson . }}
      ports: [{ port: 8008 }{{ if and $.Values.metrics.enabled (not $suffix) }}, { port: 9121 }{{ end }}]
    {{- end }}
{{- end }}
{{- end }}
