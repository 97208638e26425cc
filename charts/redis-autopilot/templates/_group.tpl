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
  {{- $_ := set $group "name" (include "autopilot.chooseName" .) }}
  {{- include "autopilot.check" . }}
  {{- $_ := set $group "running" (lookup "apps/v1" "StatefulSet" .Release.Namespace $group.name) }}
  {{- include "autopilot.checkChange" . }}
  {{- $_ := set $group "account" (include "autopilot.chooseAccount" .) }}
  {{- $_ := set $group "redisImage" (include "autopilot.chooseRedisImage" .) }}
  {{- $openshift := (((.Values.global).compatibility).openshift).adaptSecurityContext | default "auto" }}
  {{- $_ := set $group "onOpenShift" (ternary (.Capabilities.APIVersions.Has "security.openshift.io/v1") (eq $openshift "force") (eq $openshift "auto")) }}
  {{- if .Values.auth.enabled }}
    {{- with .Values.auth.existingSecret }}
      {{- $_ := set $group "password" (dict "secret" . "key" $.Values.auth.existingSecretKey) }}
    {{- else }}
      {{- $kept := lookup "v1" "Secret" .Release.Namespace $group.name | dig "data" "password" "" | b64dec }}
      {{- $text := .Values.auth.password | default $kept | default (randAlphaNum 32) }}
      {{- $_ := set $group "password" (dict "secret" $group.name "key" "password" "text" $text) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The group's name, for a parent chart: include "autopilot.name" .Subcharts.ALIAS */}}
{{- define "autopilot.name" -}}
{{- include "autopilot.prepare" . }}
{{- .Group.name }}
{{- end }}

{{/*
A subchart adds its name to the release's, unless that could rename a group: the first release of this chart named every
group after the release, and refused `enabled`.
*/}}
{{- define "autopilot.chooseName" -}}
{{- $release := .Release.Name }}
{{- $long := printf "%s-%s" $release .Group.appName }}
{{- if .Values.fullnameOverride }}
  {{- .Values.fullnameOverride }}
{{- else if .Chart.IsRoot }}
  {{- ternary $long $release (and (not (empty .Values.nameOverride)) (not (contains .Group.appName $release))) }}
{{- else if .Values.nameOverride }}
  {{- $long }}
{{- else if and (eq .Chart.Name "redis-autopilot") (not (hasKey .Values "enabled")) }}
  {{- ternary $long $release (not (empty (lookup "apps/v1" "StatefulSet" .Release.Namespace $long))) }}
{{- else if lookup "apps/v1" "StatefulSet" .Release.Namespace $long }}
  {{- $long }}
{{- else }}
  {{- ternary $release $long (include "autopilot.hasGroupOfRelease" . | eq "true") }}
{{- end }}
{{- end }}

{{/* Whether this chart has a group that is named after the release, or the volumes of one that was uninstalled. */}}
{{- define "autopilot.hasGroupOfRelease" -}}
{{- $release := .Release.Name }}
{{- $set := lookup "apps/v1" "StatefulSet" .Release.Namespace $release }}
{{- if eq $release (dig "spec" "selector" "matchLabels" "redis-autopilot/group" "" $set) }}
  {{- $annotations := $set.metadata.annotations | default dict }}
  {{- and (eq $release (get $annotations "meta.helm.sh/release-name")) (eq .Chart.Name (get $annotations "redis-autopilot/chart" | default .Chart.Name)) }}
{{- else if not .Chart.IsRoot }}
  {{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (printf "data-%s-0" $release) }}
  {{- eq $release (dig "metadata" "labels" "redis-autopilot/group" "" $claim) }}
{{- end }}
{{- end }}

{{/* A parent chart's account often has the release's name, and its application must not get the agents' rights. */}}
{{- define "autopilot.chooseAccount" -}}
{{- $mayCollide := and (not .Chart.IsRoot) (eq .Group.name .Release.Name) }}
{{- .Values.serviceAccount.name | default (ternary (printf "%s-%s" .Release.Name .Group.appName) .Group.name $mayCollide) }}
{{- end }}

{{/*
With no redis.image, a group moves on to the default only from an older exact version. A floating tag may stand for a
newer one, whose data the default cannot read. The ConfigMap remembers the image while the StatefulSet is made anew.
*/}}
{{- define "autopilot.chooseRedisImage" -}}
{{- $image := .Values.redis.image }}
{{- if not $image }}
  {{- $default := .Shared.defaultRedisImage }}
  {{- $before := lookup "v1" "ConfigMap" .Release.Namespace .Group.name | dig "data" "redis-image" "" }}
  {{- range dig "spec" "template" "spec" "containers" list .Group.running }}
    {{- if and (eq .name "redis") (not $before) }}{{ $before = .image }}{{ end }}
  {{- end }}
  {{- $isOlder := and (regexMatch "^redis:\\d+\\.\\d+\\.\\d+$" $before) (semverCompare (print "<" (trimPrefix "redis:" $default)) (trimPrefix "redis:" $before)) }}
  {{- $image = ternary $default ($before | default $default) $isOlder }}
{{- end }}
{{- $image }}
{{- end }}
