{{/*
`helm upgrade --reuse-values` from a chart that had no proxy brings none of these values' defaults. So `.Values.proxy`
may be absent, and so may each of its keys.
*/}}

{{/* A proxy's pod lacks the label redis-autopilot/group, by which everything else finds the members. */}}
{{- define "autopilot.proxy.selector" -}}
redis-autopilot/proxy-of: {{ .Release.Name | quote }}
{{- end }}

{{/* Only those of the members' settings that a proxy reads, since a change restarts it and closes its connections. */}}
{{- define "autopilot.proxy.settings" -}}
{{- $proxy := .Values.proxy }}
{{- $settings := dict "proxyListen" "0.0.0.0:6379" "proxyDurable" (dig "durable" true $proxy) }}
{{- with $proxy.maxWait }}{{ $_ := set $settings "proxyMaxWait" . }}{{ end }}
{{- with $proxy.maxClients }}{{ $_ := set $settings "proxyMaxClients" (int .) }}{{ end }}
{{- range $key, $value := get (include "autopilot.files" . | fromYaml) "autopilot.yaml" | fromYaml }}
  {{- $plain := $key | lower | replace "_" "" | replace "-" "" }}
  {{- if regexMatch "^(tls.*|log.*|(previous)?secretfile|redisuser|rotationgrace|addressdelay|stoptimeout)$" $plain }}
    {{- $_ := set $settings $key $value }}
  {{- end }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* The selector of each kind of pod that runs, by what is appended to the names of the objects that select it. */}}
{{- define "autopilot.selectors" -}}
{{- $selectors := dict "" (include "autopilot.selector" .) }}
{{- if (.Values.proxy).enabled }}{{ $_ := set $selectors "-proxy" (include "autopilot.proxy.selector" .) }}{{ end }}
{{- toJson $selectors }}
{{- end }}
