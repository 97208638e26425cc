{{- include "autopilot.prepare" . }}
{{- if .Values.proxy.enabled }}
{{- $proxy := .Values.proxy }}
{{- $selector := include "autopilot.proxy.selector" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "autopilot.metadata" (list . "-proxy" $proxy.service) | nindent 2 }}
spec:
  {{- include "autopilot.copied" (list . "proxyService") | indent 2 }}
  selector:
    {{- $selector | nindent 4 }}
  ports: [{ {{ include "autopilot.servicePort" "redis" }}{{ with $proxy.service.nodePort }}, nodePort: {{ . }}{{ end }} }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "autopilot.metadata" (list . "-proxy") | nindent 2 }}
spec:
  # A proxy with no members would never be ready.
  replicas: {{ if .Values.replicas }}{{ $proxy.replicas }}{{ else }}0{{ end }}
  # An old copy stops only once a new one has reached the primary.
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "autopilot.podLabels" (list . $proxy.podLabels $selector) | indent 8 }}
      annotations:
        redis-autopilot/config-checksum: {{ include "autopilot.proxy.settings" . | sha256sum | quote }}
        {{- with $proxy.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- $everyPod := include "autopilot.everyPod" . | fromYaml }}
      {{- include "autopilot.merged" (list $everyPod (include "autopilot.copied" (list . "proxyPod") | fromYaml)) | indent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- if not $proxy.affinity }}
      affinity:
        {{- with (.Values.affinity).nodeAffinity }}
        nodeAffinity: {{ toJson . }}
        {{- end }}
        {{- include "autopilot.antiAffinity" $selector | nindent 8 }}
      {{- end }}
      {{- if not $proxy.topologySpreadConstraints }}
      # Anti-affinity also counts the old copies, so by itself it lets a rollout put the new ones on one node.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
      {{- end }}
      containers:
        - name: proxy
          {{- include "autopilot.container" (list . .Values.image $proxy.resources) | nindent 10 }}
          args: [proxy]
          env:
            - { name: AUTOPILOT_CONFIG, value: /etc/redis-autopilot/config/proxy.yaml }
            - { name: AUTOPILOT_GROUP, value: {{ .Group.name | quote }} }
            - { name: AUTOPILOT_PEERS, value: {{ .Group.name }}-members }
            {{- include "autopilot.passwordEnv" . | indent 12 }}
            {{- $own := dict }}
            {{- range $proxy.extraEnv }}{{ $_ := set $own .name true }}{{ end }}
            {{- range .Values.extraEnv }}
            {{- if not (hasKey $own .name) }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
            {{- include "autopilot.items" $proxy.extraEnv | indent 12 }}
          volumeMounts:
            {{- include "autopilot.settingsMounts" . | nindent 12 }}
            {{- include "autopilot.tlsMount" . | indent 12 }}
            {{- /* A mount may also name a volume that only members have, such as data. */}}
            {{- range $mount := .Values.extraVolumeMounts }}
            {{- range $.Values.extraVolumes }}
            {{- if eq .name $mount.name }}
            - {{ toJson $mount }}
            {{- end }}
            {{- end }}
            {{- end }}
          {{- include "autopilot.probes" . | nindent 10 }}
          ports:
            - { name: redis, containerPort: 6379 }
            - { name: http, containerPort: 8008 }
      volumes:
        {{- include "autopilot.settingsVolumes" . | nindent 8 }}
        {{- include "autopilot.items" .Values.extraVolumes | indent 8 }}
{{- end }}
