{{- include "autopilot.check" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "autopilot.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}-members
  # No member is ready until the founders have met, so none may wait for another. Updates still go one by one.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "autopilot.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "autopilot.selector" . | nindent 8 }}
        {{- include "autopilot.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        kubectl.kubernetes.io/default-container: autopilot
        redis-autopilot/config-checksum: {{ include "autopilot.files" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # The token is mounted by hand, to keep it out of Redis's container.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        {{- include "autopilot.antiAffinity" (include "autopilot.selector" .) | nindent 8 }}
      {{- end }}
      {{- include (print "autopilot.containers." .Values.mode) . | nindent 6 }}
      volumes:
        - name: config
          configMap: { name: {{ .Release.Name | quote }} }
        {{- include "autopilot.credentialVolumes" . | nindent 8 }}
        {{- with .Values.backup.existingClaim }}
        - name: backups
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
        - name: api-access
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap: { name: kube-root-ca.crt, items: [{ key: ca.crt, path: ca.crt }] }
              - downwardAPI: { items: [{ path: namespace, fieldRef: { fieldPath: metadata.namespace } }] }
        {{- if not .Values.persistence.enabled }}
        - { name: data, emptyDir: {} }
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ .Values.persistence.size }} } }
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
