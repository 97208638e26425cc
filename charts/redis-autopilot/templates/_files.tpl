{{- define "autopilot.settings" -}}
{{- $settings := mergeOverwrite (deepCopy (.Values.settings | default dict)) (include "autopilot.copied" (list . "agentSettings") | fromYaml) }}
{{- if .Values.backup.existingClaim }}{{ $_ := set $settings "backupUrl" "file:///backups" }}{{ end }}
{{- if .Values.tls.existingSecret }}
  {{- $_ := set $settings "tlsDir" "/etc/redis-autopilot/tls" }}
  {{- $_ := set $settings "tlsAuthClients" .Values.tls.authClients }}
{{- end }}
{{- with .Values.hooks }}{{ $_ := set $settings "hooks" . }}{{ end }}
{{- toYaml $settings }}
{{- end }}

{{/* The files whose change restarts the members. */}}
{{- define "autopilot.files" -}}
autopilot.yaml: |
  {{- include "autopilot.settings" . | nindent 2 }}
{{- $durability := ternary "appendonly yes" "save \"\"" .Values.persistence.enabled }}
redis.conf: {{ printf "%s\n%s\n" $durability .Values.redis.config | toJson }}
{{- end }}

{{/* The agents watch this file. */}}
{{- define "autopilot.users" -}}
{{- $users := dict }}
{{- range $name, $user := .Values.auth.users }}
  {{- $secret := $user.existingSecret | default (print $.Group.name "-users") }}
  {{- $file := printf "/etc/redis-autopilot/users/%s/%s" $secret ($user.existingSecretKey | default $name) }}
  {{- $_ := set $users $name (dict "rules" $user.rules "passwordFile" ($user.passwordFile | default $file)) }}
{{- end }}
{{- toPrettyJson $users }}
{{- end }}

{{/* A list. The Secret <name>-users is always mounted, so that the first user restarts no pod. */}}
{{- define "autopilot.userSecrets" -}}
{{- $named := list }}
{{- range .Values.auth.users }}{{ $named = append $named .existingSecret }}{{ end }}
{{- prepend (compact $named | sortAlpha) (print .Group.name "-users") | uniq | toJson }}
{{- end }}

{{/* Only those of the members' settings that a proxy reads, since a change restarts it and closes its connections. */}}
{{- define "autopilot.proxy.settings" -}}
{{- $settings := include "autopilot.copied" (list . "proxySettings") | fromYaml }}
{{- $_ := set $settings "proxyListen" "0.0.0.0:6379" }}
{{- $_ := set $settings "proxyDurable" .Values.proxy.durable }}
{{- range $key, $value := include "autopilot.settings" . | fromYaml }}
  {{- if regexMatch $.Shared.readByProxy (include "autopilot.plainKey" $key) }}
    {{- $_ := set $settings $key $value }}
  {{- end }}
{{- end }}
{{- toYaml $settings }}
{{- end }}
