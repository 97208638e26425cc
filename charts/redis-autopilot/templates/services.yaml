{{- include "autopilot.prepare" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "autopilot.metadata" (list . "-primary" .Values.service) | nindent 2 }}
spec:
  {{- /* Without a selector, the agents keep the Service's one EndpointSlice, so it never leads to two pods. */}}
  {{- if eq .Values.service.routing "label" }}
  selector:
    {{- include "autopilot.selector" . | nindent 4 }}
    redis-autopilot/role: primary
  publishNotReadyAddresses: true
  {{- end }}
  {{- include "autopilot.copied" (list . "primaryService") | indent 2 }}
  ports: [{ {{ include "autopilot.servicePort" "redis" }}{{ with .Values.service.nodePort }}, nodePort: {{ . }}{{ end }} }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "autopilot.metadata" (list . "-replicas") | nindent 2 }}
spec:
  selector:
    {{- include "autopilot.selector" . | nindent 4 }}
    redis-autopilot/readable: 'true'
  ports: [{ {{ include "autopilot.servicePort" "redis" }} }]
---
apiVersion: v1
kind: Service
metadata:
  {{- include "autopilot.metadata" (list . "-sentinel") | nindent 2 }}
spec:
  selector:
    {{- include "autopilot.selector" . | nindent 4 }}
  ports: [{ {{ include "autopilot.servicePort" "sentinel" }} }]
---
# Founders ask each other through this one, before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  {{- /* The annotation tells an upgrade which of the release's subcharts has this group. */}}
  {{- $own := ternary dict (dict "annotations" (dict "redis-autopilot/chart" (include "autopilot.chartPath" .))) .Chart.IsRoot }}
  {{- include "autopilot.metadata" (list . "-members" $own) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "autopilot.selector" . | nindent 4 }}
  ports:
    {{- range list "redis" "http" "sentinel" }}
    - { {{ include "autopilot.servicePort" . }} }
    {{- end }}
