{{- include "autopilot.prepare" . }}
{{- $name := .Group.name }}
{{- $namespace := .Release.Namespace }}
{{- $account := .Group.account }}
{{- /* Members that have not restarted yet need their old account to hand over. The next upgrade drops it. */}}
{{- $old := list }}
{{- with .Group.running }}
  {{- $old = list .spec.template.spec.serviceAccountName }}
  {{- if and $.Values.rbac.create (ne (dig "status" "currentRevision" "" .) (dig "status" "updateRevision" "" .)) }}
    {{- range (lookup "rbac.authorization.k8s.io/v1" "RoleBinding" $namespace $name).subjects }}{{ $old = append $old .name }}{{ end }}
  {{- end }}
  {{- $old = without (compact $old | uniq) $account }}
{{- end }}
{{- range $old }}
{{- $live := lookup "v1" "ServiceAccount" $namespace . }}
{{- $isOurs := has (dig "metadata" "labels" "app.kubernetes.io/name" "" $live) (list "redis-autopilot" $.Group.appName) }}
{{- if and $isOurs (eq $.Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "autopilot.metadata" (list $ "" (dict "name" . "annotations" $live.metadata.annotations)) | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "autopilot.metadata" (list . "" (dict "name" $account "annotations" .Values.serviceAccount.annotations)) | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $primary := print $name "-primary" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "autopilot.metadata" (list . "") | nindent 2 }}
# Kubernetes cannot confine `create` to a name. Nor are pods named, so that `kubectl scale` works.
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, list, watch, patch]
  {{- if eq .Values.service.routing "label" }}
  {{- /* A namespace's admin may only read slices. The agents need more only to remove the one that they kept before. */}}
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [{{ $primary }}]
    verbs: [get{{ if lookup "discovery.k8s.io/v1" "EndpointSlice" $namespace $primary }}, delete{{ end }}]
  {{- else }}
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create] }
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [{{ $primary }}]
    verbs: [get, patch, delete]
  {{- if .Group.onOpenShift }}
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices/restricted], resourceNames: [{{ $primary }}], verbs: [create] }
  {{- end }}
  {{- if ((lookup "v1" "Service" $namespace $primary).spec).selector }}
  # Kubernetes leaves its own endpoints behind when a Service loses its selector. The agents remove them.
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, delete] }
  - { apiGroups: [''], resources: [endpoints], resourceNames: [{{ $primary }}], verbs: [delete] }
  {{- end }}
  {{- end }}
  - { apiGroups: [''], resources: [services], resourceNames: [{{ $primary }}], verbs: [get] }
  - { apiGroups: [''], resources: [pods], verbs: [get, patch] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "autopilot.metadata" (list . "") | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }} }
subjects:
  {{- range prepend $old $account }}
  - { kind: ServiceAccount, name: {{ quote . }}, namespace: {{ quote $namespace }} }
  {{- end }}
{{- end }}
