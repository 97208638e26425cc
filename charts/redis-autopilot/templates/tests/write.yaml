apiVersion: v1
kind: Pod
metadata:
  {{- include "autopilot.metadata" (list . "-test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext: {{ toJson .Values.podSecurityContext }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $.Values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with .Values.tls.existingSecret }}
  volumes: [{ name: tls, secret: { secretName: {{ quote . }} } }]
  {{- end }}
  containers:
    - name: test
      image: {{ .Values.image | quote }}
      imagePullPolicy: {{ .Values.imagePullPolicy }}
      securityContext: {{ toJson .Values.securityContext }}
      resources: {{ toJson .Values.resources }}
      {{- $tls := "" }}
      {{- if .Values.tls.existingSecret }}
      {{- $tls = " --tls --cacert /tls/ca.crt --cert /tls/tls.crt --key /tls/tls.key" }}
      volumeMounts: [{ name: tls, mountPath: /tls, readOnly: true }]
      {{- end }}
      env:
        - name: REDISCLI_AUTH
          valueFrom:
            secretKeyRef:
              name: {{ include "autopilot.secretName" . | quote }}
              key: {{ include "autopilot.secretKey" . | quote }}
      command:
        - sh
        - -c
        - |
          # Deleting a key that is not there needs a primary that takes writes, and leaves the data as it is.
          replicas={{ div .Values.replicas 2 }}
          for service in {{ .Release.Name }}-primary{{ if (.Values.proxy).enabled }} {{ .Release.Name }}-proxy{{ end }}; do
            for attempt in $(seq 30); do
              replies=$(printf 'DEL redis-autopilot-test-%s\nWAIT %s 2000\n' "$(cat /proc/sys/kernel/random/uuid)" $replicas |
                timeout 5 redis-cli{{ $tls }} -h $service 2>&1)
              set -- $replies
              if [ "$1" = 0 ] && [ "$2" -ge $replicas ]; then
                echo "$service takes writes, and $2 replicas confirm them."
                continue 2
              fi
              echo "Attempt $attempt: $replies"
              sleep 1
            done
            exit 1
          done
