{{/* What the containers that run the agent's image share. */}}
{{- define "autopilot.agent" -}}
image: {{ .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
resources: {{ toJson (ternary .Values.resources .Values.redis.resources (eq .Values.mode "sidecar")) }}
env:
  - { name: AUTOPILOT_CONFIG, value: /etc/redis-autopilot/config/autopilot.yaml }
  - { name: AUTOPILOT_STORE, value: kubernetes }
  - { name: AUTOPILOT_GROUP, value: {{ .Release.Name | quote }} }
  - { name: AUTOPILOT_PEERS, value: {{ .Release.Name }}-members }
  - { name: AUTOPILOT_SENTINEL_DOMAIN, value: {{ .Release.Name }}-members.{{ .Release.Namespace }}.svc }
  {{- include "autopilot.passwordEnv" . | nindent 2 }}
  - name: AUTOPILOT_NAME
    valueFrom: { fieldRef: { fieldPath: metadata.name } }
  - name: AUTOPILOT_ADVERTISE
    valueFrom: { fieldRef: { fieldPath: status.podIP } }
  {{- /* By reference, so that scaling leaves the pod template as it is. */}}
  - name: AUTOPILOT_BOOTSTRAP_EXPECT
    valueFrom: { configMapKeyRef: { name: {{ .Release.Name | quote }}, key: bootstrap-expect } }
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- with .Values.backup.existingSecret }}
envFrom: [{ secretRef: { name: {{ quote . }} } }]
{{- end }}
volumeMounts:
  {{- include "autopilot.sharedMounts" . | nindent 2 }}
  - { name: config, mountPath: /etc/redis-autopilot/config, readOnly: true }
  - { name: auth, mountPath: /etc/redis-autopilot/auth, readOnly: true }
  - { name: api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
  {{- if .Values.backup.existingClaim }}
  - { name: backups, mountPath: /backups }
  {{- end }}
{{- end }}

{{- define "autopilot.passwordEnv" -}}
- { name: AUTOPILOT_REDIS_PASSWORD_FILE, value: /etc/redis-autopilot/auth/{{ include "autopilot.secretKey" . }} }
- { name: AUTOPILOT_PREVIOUS_REDIS_PASSWORD_FILE, value: /etc/redis-autopilot/auth/previous-password }
{{- end }}

{{- define "autopilot.credentialVolumes" -}}
- name: auth
  secret: { secretName: {{ include "autopilot.secretName" . | quote }} }
{{- with .Values.tls.existingSecret }}
- name: tls
  secret: { secretName: {{ quote . }} }
{{- end }}
{{- end }}

{{- define "autopilot.sharedMounts" -}}
- { name: data, mountPath: /data }
{{- if .Values.tls.existingSecret }}
- { name: tls, mountPath: /etc/redis-autopilot/tls, readOnly: true }
{{- end }}
{{- range .Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "autopilot.probes" -}}
livenessProbe: {{ toJson (merge (dict "httpGet" (dict "path" "/livez" "port" "http")) (.Values.livenessProbe | default dict)) }}
readinessProbe: {{ toJson (merge (dict "httpGet" (dict "path" "/readyz" "port" "http")) (.Values.readinessProbe | default dict)) }}
{{- end }}

{{- define "autopilot.containers.entrypoint" -}}
containers:
  - name: autopilot
    args: [run, --, redis-server, /etc/redis-autopilot/config/redis.conf]
    {{- include "autopilot.agent" . | nindent 4 }}
    {{- include "autopilot.probes" . | nindent 4 }}
    ports:
      - { name: redis, containerPort: 6379 }
      - { name: http, containerPort: 8008 }
      - { name: sentinel, containerPort: 26379 }
{{- end }}

{{- define "autopilot.containers.sidecar" -}}
initContainers:
  - name: prestart
    args: [prestart, --, redis-server, /etc/redis-autopilot/config/redis.conf]
    {{- include "autopilot.agent" . | nindent 4 }}
containers:
  - name: redis
    image: {{ .Values.redis.image | quote }}
    imagePullPolicy: {{ .Values.imagePullPolicy }}
    args: [redis-server, /data/autopilot/redis.conf, --replicaof, 127.0.0.1, '0']
    securityContext: {{ toJson .Values.securityContext }}
    resources: {{ toJson .Values.redis.resources }}
    volumeMounts:
      {{- include "autopilot.sharedMounts" . | nindent 6 }}
    lifecycle:
      preStop:
        exec: { command: [sh, /data/autopilot/await-handover.sh] }
    ports:
      - { name: redis, containerPort: 6379 }
  - name: autopilot
    args: [run]
    {{- include "autopilot.agent" . | nindent 4 }}
    {{- include "autopilot.probes" . | nindent 4 }}
    ports:
      - { name: http, containerPort: 8008 }
      - { name: sentinel, containerPort: 26379 }
{{- end }}
