{{/* Takes the root context. Refuses values that were written for Bitnami's chart, with advice for each. */}}
{{- define "autopilot.refuseBitnami" -}}
{{- $rows := .Files.Get "bitnami-keys.yaml" | fromYamlArray }}
{{- $advice := dict }}
{{- $parents := dict }}
{{- range $row := $rows }}
  {{- range $row.keys }}
    {{- $_ := set $advice . $row.advice }}
    {{- $_ := set $parents (splitList "." . | initial | join ".") true }}
  {{- end }}
{{- end }}
{{- $found := dict }}
{{- $search := dict "advice" $advice "parents" $parents "found" $found }}
{{- include "autopilot.findBitnami" (list $search "" (omit .Values "global")) }}
{{- if $found }}
  {{- /* Globals may be meant for another chart, so they are no reason to refuse. */}}
  {{- include "autopilot.findBitnami" (list $search "" (pick .Values "global")) }}
  {{- $lines := list "These values belong to Bitnami's Redis chart. docs/bitnami.md compares the charts, and shows how to move the data. Install this one beside Bitnami's release: an upgrade of that release would start empty." }}
  {{- range $row := $rows }}
    {{- with get $found $row.advice }}
      {{- $lines = append $lines (printf "- %s: %s" (join ", " .) (replace "`" "" $row.advice)) }}
    {{- end }}
  {{- end }}
  {{- fail (join "\n" $lines) }}
{{- end }}
{{- end }}

{{/* Takes the search, a path that is empty or ends in a dot, and the values there. Adds their paths to `found`, by advice. */}}
{{- define "autopilot.findBitnami" -}}
{{- $search := index . 0 }}
{{- $prefix := index . 1 }}
{{- range $key, $value := index . 2 }}
  {{- $path := print $prefix $key }}
  {{- $asMaster := regexReplaceAll "^replica\\b" $path "master" }}
  {{- if and (kindIs "map" $value) $value (hasKey $search.parents $asMaster) }}
    {{- include "autopilot.findBitnami" (list $search (print $path ".") $value) }}
  {{- else }}
    {{- $wildcard := print (trimSuffix $key $asMaster) "*" }}
    {{- with coalesce (get $search.advice $path) (get $search.advice $asMaster) (get $search.advice (print $asMaster ".*")) (get $search.advice $wildcard) }}
      {{- $_ := set $search.found . (append (get $search.found . | default list) $path) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
