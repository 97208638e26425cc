{{/* The mistakes that a schema cannot see, or cannot explain. */}}
{{- define "autopilot.check" -}}
{{- $name := .Group.name }}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,50}[a-z0-9])?$" $name) }}
  {{- fail (printf "The group's name, %s, also names Services and pods. Start it with a letter, and use up to 52 lower-case letters, digits and hyphens. It comes from the release's name, unless you set fullnameOverride." $name) }}
{{- end }}
{{- /* All charts of a release share .Release. */}}
{{- $claim := print "redis-autopilot/" $name }}
{{- if ne (get .Release $claim | default .Template.BasePath) .Template.BasePath }}
  {{- fail (printf "Two charts of this release name their group %s. Give each a fullnameOverride, and keep the name for the one that has the data." $name) }}
{{- end }}
{{- $_ := set .Release $claim .Template.BasePath }}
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
{{- $instead := dict "bootstrapexpect" "replicas" "hooks" "hooks" "proxydurable" "proxy.durable" "proxymaxwait" "proxy.maxWait" "proxymaxclients" "proxy.maxClients" "users" "auth.users" "usersfile" "auth.users" "maxmemorypercent" "redis.maxmemoryPercent" "memorylimit" "redis.resources" "redispassword" "auth" "redispasswordfile" "auth" "secret" "AUTOPILOT_SECRET in extraEnv" "previousredispassword" "the Secret's key previous-password" "previoussecret" "AUTOPILOT_PREVIOUS_SECRET in extraEnv" "sentinelpassword" "AUTOPILOT_SENTINEL_PASSWORD in extraEnv" "standbypassword" "AUTOPILOT_STANDBY_PASSWORD in extraEnv" "standbysentinelpassword" "AUTOPILOT_STANDBY_SENTINEL_PASSWORD in extraEnv" }}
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

{{/* The changes that a running group would not survive, or that Kubernetes would refuse half-way through an upgrade. */}}
{{- define "autopilot.checkChange" -}}
{{- $kubectl := printf "kubectl -n %s" .Release.Namespace }}
{{- $name := .Group.name }}
{{- if and .Chart.IsRoot (ne $name .Release.Name) (include "autopilot.hasGroupOfRelease" . | eq "true") }}
  {{- fail (printf "This would replace the group %s with an empty one named %s. Set fullnameOverride to %s." .Release.Name $name .Release.Name) }}
{{- end }}
{{- with .Group.running }}
  {{- $volumes := dict }}
  {{- range .spec.template.spec.volumes }}{{ $_ := set $volumes .name true }}{{ end }}
  {{- $changes := dict "a password" (ne (hasKey $volumes "auth") $.Values.auth.enabled) "TLS" (eq (hasKey $volumes "tls") (empty $.Values.tls.existingSecret)) }}
  {{- range $what, $isChanged := $changes }}
    {{- if and $isChanged $.Group.running.spec.replicas (hasKey $volumes "api-access") }}
      {{- fail (printf "Members with and without %s cannot form a group. Upgrade with replicas=0 first, and wait for the pods to go." $what) }}
    {{- end }}
  {{- end }}
  {{- range .spec.volumeClaimTemplates }}
    {{- $now := .spec.resources.requests.storage }}
    {{- $size := $.Values.persistence.size }}
    {{- $growth := subf (include "autopilot.bytes" $size) (include "autopilot.bytes" $now) }}
    {{- if ge $growth 1.0 }}
      {{- $grow := printf `%s get pvc -l redis-autopilot/group=%s -o name | xargs %s patch -p '{"spec":{"resources":{"requests":{"storage":"%s"}}}}'` $kubectl $name $kubectl $size }}
      {{- fail (printf "A StatefulSet cannot grow its volumes from %s to %s. Run these, which stop no pod, and then upgrade again:\n  %s\n  %s delete statefulset %s --cascade=orphan" $now $size $grow $kubectl $name) }}
    {{- else if le $growth -1.0 }}
      {{- fail (printf "Volumes cannot shrink. Set persistence.size to %s or more." $now) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a quantity, such as 8Gi. */}}
{{- define "autopilot.bytes" -}}
{{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "Ki" 0x400 "Mi" 0x100000 "Gi" 0x40000000 "Ti" 0x10000000000 "Pi" 0x4000000000000 }}
{{- mulf (regexFind "^[0-9.]+" .) (get $units (regexFind "[A-Za-z]*$" .)) }}
{{- end }}
