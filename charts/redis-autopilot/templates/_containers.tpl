{{/* A member's containers. */}}
{{- define "autopilot.containers" -}}
{{- $isSidecar := eq .Values.mode "sidecar" }}
{{- $metrics := .Values.metrics }}
{{- $exporter := .Shared.exporter }}
{{- if or $isSidecar $metrics.enabled .Values.initContainers }}
initContainers:
  {{- include "autopilot.items" .Values.initContainers | indent 2 }}
  {{- if $metrics.enabled }}
  - name: metrics-password
    {{- include "autopilot.container" (list . .Values.image $metrics.resources) | nindent 4 }}
    command: {{ toJson $exporter.makePassword }}
    volumeMounts: [{{ toJson $exporter.mount }}]
  {{- end }}
  {{- if $isSidecar }}
  - name: prestart
    args: [prestart, --, redis-server, /etc/redis-autopilot/config/redis.conf]
    {{- include "autopilot.agent" . | nindent 4 }}
  {{- end }}
{{- end }}
containers:
  {{- if $isSidecar }}
  - name: redis
    {{- include "autopilot.container" (list . .Group.redisImage .Values.redis.resources) | nindent 4 }}
    {{- toYaml .Shared.sidecar.redis | nindent 4 }}
    volumeMounts:
      {{- include "autopilot.sharedMounts" . | nindent 6 }}
      - {{ merge (dict "readOnly" true) .Shared.sidecar.mount | toJson }}
    ports:
      - { name: redis, containerPort: 6379 }
  {{- end }}
  - name: autopilot
    args: [run{{ if not $isSidecar }}, --, redis-server, /etc/redis-autopilot/config/redis.conf{{ end }}]
    {{- include "autopilot.agent" . | nindent 4 }}
    {{- include "autopilot.probes" . | nindent 4 }}
    ports:
      {{- if not $isSidecar }}
      - { name: redis, containerPort: 6379 }
      {{- end }}
      - { name: http, containerPort: 8008 }
      - { name: sentinel, containerPort: 26379 }
  {{- if $metrics.enabled }}
  - name: metrics
    {{- include "autopilot.container" (list . $metrics.image $metrics.resources) | nindent 4 }}
    env:
      {{- include "autopilot.items" $exporter.login | indent 6 }}
      {{- include "autopilot.items" (ternary $exporter.plain $exporter.tls (empty .Values.tls.existingSecret)) | indent 6 }}
      {{- include "autopilot.items" $metrics.extraEnv | indent 6 }}
    volumeMounts:
      - {{ toJson $exporter.mount }}
      {{- include "autopilot.tlsMount" . | indent 6 }}
    ports:
      - { name: metrics, containerPort: 9121 }
  {{- end }}
  {{- include "autopilot.items" .Values.sidecars | indent 2 }}
{{- end }}

{{/* What the containers that run the agent share. */}}
{{- define "autopilot.agent" -}}
{{- $isSidecar := eq .Values.mode "sidecar" }}
{{- $name := .Group.name }}
{{- include "autopilot.container" (list . .Values.image (ternary .Values.resources .Values.redis.resources $isSidecar)) }}
env:
  - { name: AUTOPILOT_CONFIG, value: /etc/redis-autopilot/config/autopilot.yaml }
  - { name: AUTOPILOT_USERS_FILE, value: /etc/redis-autopilot/config/users.yaml }
  - { name: AUTOPILOT_STORE, value: kubernetes }
  - { name: AUTOPILOT_GROUP, value: {{ quote $name }} }
  - { name: AUTOPILOT_PEERS, value: {{ $name }}-members }
  - { name: AUTOPILOT_SENTINEL_DOMAIN, value: {{ $name }}-members.{{ .Release.Namespace }}.svc }
  {{- include "autopilot.passwordEnv" . | indent 2 }}
  - name: AUTOPILOT_NAME
    valueFrom: { fieldRef: { fieldPath: metadata.name } }
  - name: AUTOPILOT_ADVERTISE
    valueFrom: { fieldRef: { fieldPath: status.podIP } }
  {{- /* By reference, so that scaling leaves the pod template as it is. */}}
  - name: AUTOPILOT_BOOTSTRAP_EXPECT
    valueFrom: { configMapKeyRef: { name: {{ quote $name }}, key: bootstrap-expect } }
  {{- if $isSidecar }}
  - {{ toJson .Shared.sidecar.variable }}
  {{- /* Without a limit, Kubernetes would give the node's memory. */}}
  {{- if ((.Values.redis.resources).limits).memory }}
  - {{ toJson .Shared.sidecar.memoryLimit }}
  {{- end }}
  {{- end }}
  {{- with .Values.redis.maxmemoryPercent }}
  - { name: AUTOPILOT_MAXMEMORY_PERCENT, value: {{ quote . }} }
  {{- end }}
  {{- if .Values.metrics.enabled }}
  - {{ toJson .Shared.exporter.user }}
  {{- end }}
  {{- include "autopilot.items" .Values.extraEnv | indent 2 }}
{{- with .Values.backup.existingSecret }}
envFrom: [{ secretRef: { name: {{ quote . }} } }]
{{- end }}
volumeMounts:
  {{- include "autopilot.sharedMounts" . | nindent 2 }}
  {{- include "autopilot.settingsMounts" . | nindent 2 }}
  {{- range $index, $secret := include "autopilot.userSecrets" . | fromJsonArray }}
  - { name: redis-users-{{ $index }}, mountPath: /etc/redis-autopilot/users/{{ $secret }}, readOnly: true }
  {{- end }}
  - {{ toJson .Shared.apiAccess.mount }}
  {{- if $isSidecar }}
  - {{ toJson .Shared.sidecar.mount }}
  {{- end }}
  {{- if .Values.metrics.enabled }}
  - {{ toJson .Shared.exporter.mount }}
  {{- end }}
  {{- if .Values.backup.existingClaim }}
  - { name: backups, mountPath: /backups }
  {{- end }}
{{- end }}

{{- define "autopilot.sharedMounts" -}}
- { name: data, mountPath: /data }
{{- include "autopilot.tlsMount" . }}
{{- include "autopilot.items" .Values.extraVolumeMounts }}
{{- end }}
