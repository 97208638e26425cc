{{- define "autopilot.selector" -}}
redis-autopilot/group: {{ .Release.Name | quote }}
{{- end }}

{{/* Nothing here changes with the chart's version, so an upgrade restarts pods only when it must. */}}
{{- define "autopilot.labels" -}}
app.kubernetes.io/name: redis-autopilot
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context and what to append to the release's name. */}}
{{- define "autopilot.metadata" -}}
{{- $root := first . -}}
name: {{ print $root.Release.Name (last .) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "autopilot.labels" $root | nindent 2 }}
{{- end }}

{{/* Takes a selector. Its pods prefer different nodes and different zones. */}}
{{- define "autopilot.antiAffinity" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    {{- range $topology, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
    - weight: {{ $weight }}
      podAffinityTerm:
        topologyKey: {{ $topology }}
        labelSelector:
          matchLabels:
            {{- $ | nindent 12 }}
    {{- end }}
{{- end }}

{{- define "autopilot.secretName" -}}
{{ .Values.auth.existingSecret | default .Release.Name }}
{{- end }}

{{- define "autopilot.secretKey" -}}
{{ if .Values.auth.existingSecret }}{{ .Values.auth.existingSecretKey }}{{ else }}password{{ end }}
{{- end }}

{{/* The files whose change restarts the members. */}}
{{- define "autopilot.files" -}}
{{- $settings := deepCopy (.Values.settings | default dict) }}
{{- range $key, $value := omit .Values.backup "existingSecret" "existingClaim" }}
  {{- if $value }}{{ $_ := set $settings (print "backup" (title $key)) $value }}{{ end }}
{{- end }}
{{- if .Values.backup.existingClaim }}{{ $_ := set $settings "backupUrl" "file:///backups" }}{{ end }}
{{- if .Values.tls.existingSecret }}
  {{- $_ := set $settings "tlsDir" "/etc/redis-autopilot/tls" }}
  {{- $_ := set $settings "tlsAuthClients" (.Values.tls.authClients | default false) }}
{{- end }}
{{- with .Values.hooks }}{{ $_ := set $settings "hooks" . }}{{ end -}}
autopilot.yaml: |
  {{- toYaml $settings | nindent 2 }}
{{- $durability := ternary "appendonly yes" "save \"\"" .Values.persistence.enabled }}
redis.conf: {{ printf "%s\n%s\n" $durability (.Values.redis.config | default "") | toJson }}
{{- end }}

{{/* The mistakes that a schema cannot see, or cannot explain. */}}
{{- define "autopilot.check" -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,50}[a-z0-9])?$" .Release.Name) }}
  {{- fail "The release's name also names Services and pods. Start it with a letter, and use up to 52 lower-case letters, digits and hyphens." }}
{{- end }}
{{- if and .Values.auth.password .Values.auth.existingSecret }}
  {{- fail "auth.password and auth.existingSecret are both set. Keep one." }}
{{- end }}
{{- if and .Values.tls.authClients (not .Values.tls.existingSecret) }}
  {{- fail "tls.authClients needs certificates. Name their Secret in tls.existingSecret." }}
{{- end }}
{{- if and .Values.backup.url .Values.backup.existingClaim }}
  {{- fail "backup.url and backup.existingClaim are both set. Keep one." }}
{{- end }}
{{- if and .Values.backup.continuous (not .Values.persistence.enabled) (not (regexMatch "(?im)^\\s*appendonly\\s+yes" (.Values.redis.config | default ""))) }}
  {{- fail "backup.continuous needs the AOF. Turn persistence on, or put `appendonly yes` in redis.config." }}
{{- end }}
{{- $fixed := list "store" "group" "namespace" "name" "peers" "advertise" "bind" "datadir" "redisport" "httpport" "sentinelport" "proxylisten" }}
{{- $instead := dict "bootstrapexpect" "replicas" "hooks" "hooks" "proxydurable" "proxy.durable" "proxymaxwait" "proxy.maxWait" "proxymaxclients" "proxy.maxClients" "redispassword" "auth" "redispasswordfile" "auth" "secret" "AUTOPILOT_SECRET in extraEnv" "previousredispassword" "the Secret's key previous-password" "previoussecret" "AUTOPILOT_PREVIOUS_SECRET in extraEnv" "sentinelpassword" "AUTOPILOT_SENTINEL_PASSWORD in extraEnv" "standbypassword" "AUTOPILOT_STANDBY_PASSWORD in extraEnv" "standbysentinelpassword" "AUTOPILOT_STANDBY_SENTINEL_PASSWORD in extraEnv" }}
{{- range $key, $_ := .Values.settings }}
  {{- $plain := $key | lower | replace "_" "" | replace "-" "" }}
  {{- if has $plain $fixed }}{{ fail (printf "The chart sets settings.%s itself. Remove it." $key) }}{{ end }}
  {{- with get $instead $plain }}{{ fail (printf "settings.%s is not allowed. Use %s." $key .) }}{{ end }}
{{- end }}
{{- if regexMatch "(?im)^\\s*(port|dir|bind|requirepass|replicaof|slaveof)\\s" (.Values.redis.config | default "") }}
  {{- fail "redis.config may not set port, dir, bind, requirepass or replicaof. Remove the line; the password goes in auth." }}
{{- end }}
{{- range $value, $labels := dict "podLabels" .Values.podLabels "proxy.podLabels" (.Values.proxy).podLabels }}
  {{- range $key, $_ := $labels }}
    {{- if or (hasPrefix "redis-autopilot/" $key) (hasKey (include "autopilot.labels" $ | fromYaml) $key) }}
      {{- fail (printf "The chart or the agent sets the label %s. Remove it from %s." $key $value) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
