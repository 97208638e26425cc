{{/*
Every template starts with this. It checks the values, and works out once what the templates share:

  .Shared   files/shared.json, which is generated from the operator's source
  .Values   with the defaults that `helm upgrade --reuse-values` leaves out
  .Group    the names, the password and Redis's image, some of which depend on what is in the cluster

`lookup` finds nothing under `helm template`, and so under Argo CD.
*/}}
{{- define "autopilot.prepare" -}}
{{- if not .Group }}
  {{- include "autopilot.refuseBitnami" . }}
  {{- $_ := set . "Shared" (.Files.Get "files/shared.json" | fromJson) }}
  {{- $_ := set . "Values" (mergeOverwrite .Shared.defaults (deepCopy .Values)) }}
  {{- $group := dict "appName" (.Values.nameOverride | default .Chart.Name | lower | replace "_" "-") }}
  {{- $_ := set . "Group" $group }}
  {{- $_ := set $group "installed" (include "autopilot.installedGroups" . | fromJson) }}
  {{- $_ := set $group "name" (include "autopilot.chooseName" .) }}
  {{- include "autopilot.check" . }}
  {{- $_ := set $group "running" (lookup "apps/v1" "StatefulSet" .Release.Namespace $group.name) }}
  {{- $_ := set $group "account" (include "autopilot.chooseAccount" .) }}
  {{- $openshift := (((.Values.global).compatibility).openshift).adaptSecurityContext | default "auto" }}
  {{- $_ := set $group "onOpenShift" (ternary (.Capabilities.APIVersions.Has "security.openshift.io/v1") (eq $openshift "force") (eq $openshift "auto")) }}
  {{- if .Values.auth.enabled }}
    {{- with .Values.auth.existingSecret }}
      {{- $_ := set $group "password" (dict "secret" . "key" $.Values.auth.existingSecretKey) }}
    {{- else }}
      {{- $_ := set $group "kept" (lookup "v1" "Secret" .Release.Namespace $group.name) }}
      {{- $text := .Values.auth.password | default (dig "data" "password" "" $group.kept | b64dec) | default (randAlphaNum 32) }}
      {{- $_ := set $group "password" (dict "secret" $group.name "key" "password" "text" $text) }}
    {{- end }}
  {{- end }}
  {{- $_ := set $group "redisImage" (include "autopilot.chooseRedisImage" .) }}
{{- end }}
{{- end }}

{{/* The group's name, for a parent chart: include "autopilot.name" .Subcharts.ALIAS */}}
{{- define "autopilot.name" -}}
{{- include "autopilot.prepare" . }}
{{- .Group.name }}
{{- end }}

{{/* The Services that the release has in the cluster, as a list. */}}
{{- define "autopilot.installedServices" -}}
{{- $own := list }}
{{- if .Release.IsUpgrade }}
  {{- range (lookup "v1" "Service" .Release.Namespace "").items }}
    {{- if eq $.Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" .) }}{{ $own = append $own . }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $own }}
{{- end }}

{{/* Maps each group of the release to the path of its subchart. That is empty if the group's chart did not record it. */}}
{{- define "autopilot.installedGroups" -}}
{{- $groups := dict }}
{{- range include "autopilot.installedServices" . | fromJsonArray }}
  {{- $group := dig "spec" "selector" "redis-autopilot/group" "" . }}
  {{- if eq .metadata.name (print $group "-members") }}
    {{- $_ := set $groups $group (get .metadata.annotations "redis-autopilot/chart") }}
  {{- end }}
{{- end }}
{{- toJson $groups }}
{{- end }}

{{/* Such as charts/cache, and empty outside a subchart. */}}
{{- define "autopilot.chartPath" -}}
{{ splitList "/" .Template.BasePath | rest | initial | join "/" }}
{{- end }}

{{/*
A subchart adds its name to the release's, unless that could rename a group: a chart that has no fullnameOverride names
every group after the release, and refuses `enabled`.
*/}}
{{- define "autopilot.chooseName" -}}
{{- $release := .Release.Name }}
{{- $long := printf "%s-%s" $release .Group.appName }}
{{- $installed := .Group.installed }}
{{- if .Values.fullnameOverride }}
  {{- .Values.fullnameOverride }}
{{- else if .Chart.IsRoot }}
  {{- ternary $long $release (and (not (empty .Values.nameOverride)) (not (contains .Group.appName $release))) }}
{{- else if or .Values.nameOverride (hasKey $installed $long) }}
  {{- $long }}
{{- else if hasKey $installed $release }}
  {{- ternary $release $long (get $installed $release | default .Chart.Name | base | eq .Chart.Name) }}
{{- else if and (eq .Chart.Name "redis-autopilot") (not (hasKey .Values "enabled")) }}
  {{- $release }}
{{- else if and (include "autopilot.hasVolumes" (list . $release)) (not (include "autopilot.hasVolumes" (list . $long))) }}
  {{- fail (printf "A group %s has left volumes here. Set the fullnameOverride of %s to %s to go on from them, or to %s to start empty." $release .Chart.Name $release $long) }}
{{- else }}
  {{- $long }}
{{- end }}
{{- end }}

{{/* Takes the root context and a group's name. Empty if that group has no volumes. */}}
{{- define "autopilot.hasVolumes" -}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" (first .).Release.Namespace (printf "data-%s-0" (last .)) }}
{{- dig "metadata" "labels" "redis-autopilot/group" "" $claim }}
{{- end }}

{{/* A parent chart's account often has the release's name, and its application must not get the agents' rights. */}}
{{- define "autopilot.chooseAccount" -}}
{{- $mayCollide := and (not .Chart.IsRoot) (eq .Group.name .Release.Name) }}
{{- .Values.serviceAccount.name | default (ternary (printf "%s-%s" .Release.Name .Group.appName) .Group.name $mayCollide) }}
{{- end }}

{{/*
With no redis.image, a group moves on to the default only from an older exact version. A floating tag may stand for a
newer one, whose data the default cannot read. The ConfigMap records the image, and after an uninstall the Secret.
*/}}
{{- define "autopilot.chooseRedisImage" -}}
{{- $image := .Values.redis.image }}
{{- if not $image }}
  {{- $default := .Shared.defaultRedisImage }}
  {{- $files := (lookup "v1" "ConfigMap" .Release.Namespace .Group.name).data | default dict }}
  {{- $kept := ((.Group.kept).metadata).annotations | default dict }}
  {{- $before := get $files "redis-image" | default (get $kept "redis-autopilot/redis-image") }}
  {{- /* A chart that records no image has this default. */}}
  {{- if and (not $before) (or (hasKey $files "bootstrap-expect") (hasKey $kept "helm.sh/resource-policy")) }}{{ $before = "redis:8" }}{{ end }}
  {{- $isOlder := and (regexMatch "^redis:\\d+\\.\\d+\\.\\d+$" $before) (semverCompare (print "<" (trimPrefix "redis:" $default)) (trimPrefix "redis:" $before)) }}
  {{- $image = ternary $default ($before | default $default) $isOlder }}
{{- end }}
{{- $image }}
{{- end }}
