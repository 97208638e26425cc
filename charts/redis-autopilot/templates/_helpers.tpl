{{- define "autopilot.selector" -}}
redis-autopilot/group: {{ .Group.name | quote }}
{{- end }}

{{/* Nothing here changes with the chart's version, so an upgrade restarts pods only when it must. */}}
{{- define "autopilot.labels" -}}
app.kubernetes.io/name: {{ .Group.appName | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context, what to append to the group's name, and perhaps a map of `name`, `labels` and `annotations`. */}}
{{- define "autopilot.metadata" -}}
{{- $root := first . }}
{{- $own := index (append . dict) 2 -}}
name: {{ $own.name | default (print $root.Group.name (index . 1)) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "autopilot.merged" (list $root.Values.commonLabels (include "autopilot.labels" $root | fromYaml) $own.labels) | nindent 2 }}
{{- if or $root.Values.commonAnnotations $own.annotations }}
annotations:
  {{- include "autopilot.merged" (list $root.Values.commonAnnotations $own.annotations) | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes a list of maps, some of which may be absent. A later one's key replaces an earlier one's as a whole. */}}
{{- define "autopilot.merged" -}}
{{- $all := dict }}
{{- range $map := . }}
  {{- range $key, $value := $map }}{{ $_ := set $all $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := $all }}
{{ toJson $key }}: {{ toJson $value }}
{{- end }}
{{- end }}

{{/* Takes the root context and a place. Gives the values that files/shared.json copies there, as lines of YAML. */}}
{{- define "autopilot.copied" -}}
{{- $root := first . }}
{{- range $key, $path := get $root.Shared.copies (last .) }}
  {{- $value := $root.Values }}
  {{- range $path }}{{ $value = get $value . }}{{ end }}
  {{- with $value }}
{{ $key }}: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a list, and gives its items as lines of YAML. */}}
{{- define "autopilot.items" -}}
{{- range . }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes a key of `settings`, which the agent reads in any letter case and with or without separators. */}}
{{- define "autopilot.plainKey" -}}
{{ . | lower | replace "_" "" | replace "-" "" }}
{{- end }}

{{/* Takes a port's name. `appProtocol` keeps a service mesh from reading the members' links as HTTP. */}}
{{- define "autopilot.servicePort" -}}
name: {{ . }}, port: {{ get (dict "redis" 6379 "http" 8008 "sentinel" 26379 "metrics" 9121) . }}, appProtocol: tcp
{{- end }}
