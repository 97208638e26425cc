{{- include "autopilot.prepare" . }}
{{- include "autopilot.checkName" . }}
{{- include "autopilot.checkChange" . }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "autopilot.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Group.name }}-members
  # No member is ready until the founders have met, so none may wait for another. Updates still go one by one.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "autopilot.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "autopilot.podLabels" (list . .Values.podLabels (include "autopilot.selector" .)) | indent 8 }}
      annotations:
        {{- $checksum := dict "redis-autopilot/config-checksum" (include "autopilot.files" . | sha256sum) }}
        {{- include "autopilot.merged" (list (dict "kubectl.kubernetes.io/default-container" "autopilot") $checksum .Values.podAnnotations) | indent 8 }}
    spec:
      serviceAccountName: {{ .Group.account | quote }}
      {{- include "autopilot.everyPod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- include "autopilot.copied" (list . "memberPod") | indent 6 }}
      {{- if not .Values.affinity }}
      affinity:
        {{- include "autopilot.antiAffinity" (include "autopilot.selector" .) | nindent 8 }}
      {{- end }}
      {{- include "autopilot.containers" . | indent 6 }}
      volumes:
        {{- include "autopilot.settingsVolumes" . | nindent 8 }}
        {{- range $index, $secret := include "autopilot.userSecrets" . | fromJsonArray }}
        - name: redis-users-{{ $index }}
          secret: { secretName: {{ quote $secret }}, optional: true }
        {{- end }}
        - {{ toJson .Shared.apiAccess.volume }}
        {{- if eq .Values.mode "sidecar" }}
        - {{ toJson .Shared.sidecar.volume }}
        {{- end }}
        {{- if .Values.metrics.enabled }}
        - {{ toJson .Shared.exporter.volume }}
        {{- end }}
        {{- with .Values.backup.existingClaim }}
        - name: backups
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
        {{- if not .Values.persistence.enabled }}
        - { name: data, emptyDir: {} }
        {{- end }}
        {{- include "autopilot.items" .Values.extraVolumes | indent 8 }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    # The API server adds the kind and the mode to a template that lacks them, which Argo CD then shows as a difference.
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        volumeMode: Filesystem
        resources: { requests: { storage: {{ .Values.persistence.size }} } }
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
