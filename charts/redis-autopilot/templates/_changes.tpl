{{/* Another name is another, empty group, and Helm would delete the one that has the data. */}}
{{- define "autopilot.checkName" -}}
{{- $name := .Group.name }}
{{- /* All charts of a release share .Release. */}}
{{- $claim := print "redis-autopilot/" $name }}
{{- if hasKey .Release $claim }}
  {{- fail (printf "Two charts of this release name their group %s. Give each a fullnameOverride, and keep the name for the one that has the data." $name) }}
{{- end }}
{{- $_ := set .Release $claim true }}
{{- if not (hasKey .Group.installed $name) }}
  {{- range $group, $path := .Group.installed }}
    {{- if or $.Chart.IsRoot (has $path (list "" (include "autopilot.chartPath" $))) }}
      {{- fail (printf "This would replace the group %s with an empty one named %s. Set fullnameOverride to %s. If that group is another subchart's, upgrade it first, and add this one afterwards." $group $name $group) }}
    {{- end }}
  {{- end }}
  {{- range include "autopilot.installedServices" . | fromJsonArray }}
    {{- if and $.Chart.IsRoot (regexMatch "^(redis|valkey)-\\d" (dig "metadata" "labels" "helm.sh/chart" "" .)) }}
      {{- fail "This release is of another Redis chart, and the upgrade would replace it with an empty group. Install this chart beside it, and move the data as docs/bitnami.md shows." }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The changes that a running group would not survive, or that Kubernetes would refuse half-way through an upgrade. */}}
{{- define "autopilot.checkChange" -}}
{{- $kubectl := printf "kubectl -n %s" .Release.Namespace }}
{{- $name := .Group.name }}
{{- with .Group.running }}
  {{- $volumes := dict }}
  {{- range .spec.template.spec.volumes }}{{ $_ := set $volumes .name true }}{{ end }}
  {{- $changes := dict "a password" (ne (hasKey $volumes "auth") $.Values.auth.enabled) "TLS" (eq (hasKey $volumes "tls") (empty $.Values.tls.existingSecret)) }}
  {{- range $what, $isChanged := $changes }}
    {{- if and $isChanged $.Group.running.spec.replicas (hasKey $volumes "api-access") }}
      {{- fail (printf "Members with and without %s cannot form a group. Upgrade with replicas=0 first, and wait for the pods to go." $what) }}
    {{- end }}
  {{- end }}
  {{- if eq (empty .spec.volumeClaimTemplates) $.Values.persistence.enabled }}
    {{- fail "persistence.enabled cannot change. Restore a backup into a new group." }}
  {{- end }}
  {{- range .spec.volumeClaimTemplates }}
    {{- if ne (.spec.storageClassName | default "") $.Values.persistence.storageClass }}
      {{- fail "persistence.storageClass cannot change. Restore a backup into a new group." }}
    {{- end }}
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
