{{- if (.Values.proxy).enabled }}
{{- $proxy := .Values.proxy }}
{{- $selector := include "autopilot.proxy.selector" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "autopilot.metadata" (list . "-proxy") | nindent 2 }}
  {{- with ($proxy.service).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ ($proxy.service).type | default "ClusterIP" }}
  selector:
    {{- $selector | nindent 4 }}
  ports: [{ name: redis, port: 6379 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "autopilot.metadata" (list . "-proxy") | nindent 2 }}
spec:
  # A proxy with no members would never be ready.
  replicas: {{ if .Values.replicas }}{{ $proxy.replicas | default 2 }}{{ else }}0{{ end }}
  # An old copy stops only once a new one has reached the primary.
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
        {{- include "autopilot.labels" . | nindent 8 }}
        {{- with $proxy.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        redis-autopilot/config-checksum: {{ include "autopilot.proxy.settings" . | sha256sum | quote }}
        {{- with $proxy.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $proxy $key | default (get $.Values $key) }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if $proxy.affinity }}
      affinity: {{ toJson $proxy.affinity }}
      {{- else }}
      affinity:
        {{- with (.Values.affinity).nodeAffinity }}
        nodeAffinity: {{ toJson . }}
        {{- end }}
        {{- include "autopilot.antiAffinity" $selector | nindent 8 }}
      {{- end }}
      {{- if $proxy.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson $proxy.topologySpreadConstraints }}
      {{- else }}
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
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [proxy]
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson $proxy.resources }}
          env:
            - { name: AUTOPILOT_CONFIG, value: /etc/redis-autopilot/config/proxy.yaml }
            - { name: AUTOPILOT_GROUP, value: {{ .Release.Name | quote }} }
            - { name: AUTOPILOT_PEERS, value: {{ .Release.Name }}-members }
            {{- include "autopilot.passwordEnv" . | nindent 12 }}
            {{- $own := dict }}
            {{- range $proxy.extraEnv }}{{ $_ := set $own .name true }}{{ end }}
            {{- range .Values.extraEnv }}
            {{- if not (hasKey $own .name) }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
            {{- range $proxy.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - { name: config, mountPath: /etc/redis-autopilot/config, readOnly: true }
            - { name: auth, mountPath: /etc/redis-autopilot/auth, readOnly: true }
            {{- if .Values.tls.existingSecret }}
            - { name: tls, mountPath: /etc/redis-autopilot/tls, readOnly: true }
            {{- end }}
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
        - name: config
          configMap: { name: {{ .Release.Name | quote }} }
        {{- include "autopilot.credentialVolumes" . | nindent 8 }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
