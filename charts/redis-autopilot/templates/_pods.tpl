{{/* What the pods of the members, of the proxy and of `helm test` have in common. */}}

{{/* A proxy's pod lacks the label redis-autopilot/group, by which everything else finds the members. */}}
{{- define "autopilot.proxy.selector" -}}
redis-autopilot/proxy-of: {{ .Group.name | quote }}
{{- end }}

{{/* The selector of each kind of pod that runs, by what is appended to the names of the objects that select it. */}}
{{- define "autopilot.selectors" -}}
{{- $selectors := dict "" (include "autopilot.selector" .) }}
{{- if .Values.proxy.enabled }}{{ $_ := set $selectors "-proxy" (include "autopilot.proxy.selector" .) }}{{ end }}
{{- toJson $selectors }}
{{- end }}

{{/* The members and the proxy both have this label. */}}
{{- define "autopilot.partOf" -}}
redis-autopilot/part-of: {{ .Group.name | quote }}
{{- end }}

{{/* Takes the root context, the user's labels and a selector. */}}
{{- define "autopilot.podLabels" -}}
{{- $root := first . }}
{{- include "autopilot.merged" (list $root.Values.commonLabels (index . 1) (last . | fromYaml) (include "autopilot.partOf" $root | fromYaml) (include "autopilot.labels" $root | fromYaml)) }}
{{- end }}

{{/* What any pod of the group needs in order to be admitted and to run. */}}
{{- define "autopilot.everyPod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- $context := deepCopy (.Values.podSecurityContext | default dict) }}
{{- /* OpenShift admits only ids from the namespace's own range, and assigns them where none is given. */}}
{{- range $key, $value := $context }}
  {{- if and $.Group.onOpenShift (eq (toString $value) "999") }}{{ $_ := unset $context $key }}{{ end }}
{{- end }}
securityContext: {{ toJson $context }}
{{- $pullSecrets := list }}
{{- $global := (.Values.global).imagePullSecrets | default list }}
{{- range concat (.Values.imagePullSecrets | default list) (ternary $global (list $global) (kindIs "slice" $global)) }}
  {{- $pullSecrets = append $pullSecrets (ternary . (dict "name" .) (kindIs "map" .)) }}
{{- end }}
{{- with $pullSecrets }}
imagePullSecrets: {{ uniq . | toJson }}
{{- end }}
{{- include "autopilot.copied" (list . "everyPod") }}
{{- end }}

{{/* The start of any container. Takes the root context, an image and resources. */}}
{{- define "autopilot.container" -}}
{{- $root := first . }}
{{- $image := index . 1 }}
{{- with ($root.Values.global).imageRegistry }}
  {{- $prefix := print (trimSuffix "/" .) "/" }}
  {{- if not (hasPrefix $prefix $image) }}{{ $image = print $prefix (regexReplaceAll $root.Shared.registry $image "") }}{{ end }}
{{- end -}}
image: {{ quote $image }}
imagePullPolicy: {{ $root.Values.imagePullPolicy }}
securityContext: {{ toJson ($root.Values.securityContext | default dict) }}
resources: {{ toJson (last . | default dict) }}
{{- end }}

{{- define "autopilot.probes" -}}
livenessProbe: {{ toJson (merge (dict "httpGet" (dict "path" "/livez" "port" "http")) (.Values.livenessProbe | default dict)) }}
readinessProbe: {{ toJson (merge (dict "httpGet" (dict "path" "/readyz" "port" "http")) (.Values.readinessProbe | default dict)) }}
{{- end }}

{{- define "autopilot.passwordEnv" -}}
{{- with .Group.password }}
- { name: AUTOPILOT_REDIS_PASSWORD_FILE, value: /etc/redis-autopilot/auth/{{ .key }} }
- { name: AUTOPILOT_PREVIOUS_REDIS_PASSWORD_FILE, value: /etc/redis-autopilot/auth/previous-password }
{{- end }}
{{- end }}

{{- define "autopilot.settingsMounts" -}}
- { name: config, mountPath: /etc/redis-autopilot/config, readOnly: true }
{{- if .Group.password }}
- { name: auth, mountPath: /etc/redis-autopilot/auth, readOnly: true }
{{- end }}
{{- end }}

{{- define "autopilot.tlsMount" -}}
{{- if .Values.tls.existingSecret }}
- { name: tls, mountPath: /etc/redis-autopilot/tls, readOnly: true }
{{- end }}
{{- end }}

{{- define "autopilot.settingsVolumes" -}}
- name: config
  configMap: { name: {{ .Group.name | quote }} }
{{- with .Group.password }}
- name: auth
  secret: { secretName: {{ quote .secret }} }
{{- end }}
{{- with .Values.tls.existingSecret }}
- name: tls
  secret: { secretName: {{ quote . }} }
{{- end }}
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
