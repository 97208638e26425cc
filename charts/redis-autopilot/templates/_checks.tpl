{{/* The mistakes that a schema cannot see, or cannot explain. */}}
{{- define "autopilot.check" -}}
{{- $name := .Group.name }}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,50}[a-z0-9])?$" $name) }}
  {{- fail (printf "The group's name, %s, also names Services and pods. Start it with a letter, and use up to 52 lower-case letters, digits and hyphens. It comes from the release's name, unless you set fullnameOverride." $name) }}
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
{{- if and .Values.backup.continuous (not .Values.persistence.enabled) (not (regexMatch "(?im)^\\s*appendonly\\s+yes" .Values.redis.config)) }}
  {{- fail "backup.continuous needs the AOF. Turn persistence on, or put `appendonly yes` in redis.config." }}
{{- end }}
{{- if and .Values.redis.maxmemoryPercent (not ((.Values.redis.resources).limits).memory) }}
  {{- fail "redis.maxmemoryPercent needs redis.resources.limits.memory." }}
{{- end }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
  {{- fail "With serviceAccount.create: false, give serviceAccount.name. Every pod of that account may patch the namespace's pods, so share it with no application." }}
{{- end }}
{{- if regexMatch "(?im)^\\s*(port|dir|bind|requirepass|replicaof|slaveof)\\s" .Values.redis.config }}
  {{- fail "redis.config may not set port, dir, bind, requirepass or replicaof. Remove the line; the password goes in auth." }}
{{- end }}
{{- range .Values.metrics.prometheusRule.rules }}
  {{- if contains "{{" (toString .expr) }}
    {{- fail "metrics.prometheusRule.rules are not rendered as templates. Write each expr out, or put a PrometheusRule in extraDeploy." }}
  {{- end }}
{{- end }}
{{- include "autopilot.checkSettings" . }}
{{- include "autopilot.checkUsers" . }}
{{- range $value, $labels := dict "podLabels" .Values.podLabels "proxy.podLabels" .Values.proxy.podLabels "commonLabels" .Values.commonLabels }}
  {{- range $key, $_ := $labels }}
    {{- if or (hasPrefix "redis-autopilot/" $key) (hasKey (include "autopilot.labels" $ | fromYaml) $key) }}
      {{- fail (printf "The chart or the agent sets the label %s. Remove it from %s." $key $value) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "autopilot.checkSettings" -}}
{{- $fixed := list "store" "group" "namespace" "name" "peers" "advertise" "bind" "datadir" "redisport" "httpport" "sentinelport" "proxylisten" "restartfile" }}
{{- $instead := dict "bootstrapexpect" "replicas" "hooks" "hooks" "proxydurable" "proxy.durable" "proxymaxwait" "proxy.maxWait" "proxymaxclients" "proxy.maxClients" "users" "auth.users" "usersfile" "auth.users" "maxmemorypercent" "redis.maxmemoryPercent" "memorylimit" "redis.resources" "redispassword" "auth" "redispasswordfile" "auth" "secret" "AUTOPILOT_SECRET in extraEnv" "previousredispassword" "the Secret's key previous-password" "previoussecret" "AUTOPILOT_PREVIOUS_SECRET in extraEnv" "sentinelpassword" "AUTOPILOT_SENTINEL_PASSWORD in extraEnv" "standbypassword" "AUTOPILOT_STANDBY_PASSWORD in extraEnv" "standbysentinelpassword" "AUTOPILOT_STANDBY_SENTINEL_PASSWORD in extraEnv" "etcdpassword" "AUTOPILOT_ETCD_PASSWORD in extraEnv" }}
{{- range $key, $_ := .Values.settings }}
  {{- $plain := include "autopilot.plainKey" $key }}
  {{- if has $plain $fixed }}{{ fail (printf "The chart sets settings.%s itself. Remove it." $key) }}{{ end }}
  {{- with get $instead $plain }}{{ fail (printf "settings.%s is not allowed. Use %s." $key .) }}{{ end }}
{{- end }}
{{- end }}

{{/* All members read the file of users at once, so a mistake in it must not get that far. */}}
{{- define "autopilot.checkUsers" -}}
{{- range $name, $user := .Values.auth.users }}
  {{- if or (not (regexMatch $.Shared.users.name $name)) (has $name $.Shared.users.reserved) }}
    {{- fail (printf "auth.users cannot have a user %q. Use letters, digits and . _ - @, and none of these names: %s." $name (join ", " $.Shared.users.reserved)) }}
  {{- end }}
  {{- range regexSplit "\\s+" $user.rules -1 }}
    {{- if or (regexMatch $.Shared.users.passwordRule .) (regexMatch "[\"']" .) }}
      {{- fail (printf "auth.users.%s.rules may hold no password, no quote, and neither nopass nor reset. The password comes from a Secret." $name) }}
    {{- end }}
  {{- end }}
  {{- if and (contains "@" $name) (not (or $user.existingSecretKey $user.passwordFile)) }}
    {{- fail (printf "auth.users.%s needs an existingSecretKey, since a Secret's key cannot have an @." $name) }}
  {{- end }}
{{- end }}
{{- end }}
