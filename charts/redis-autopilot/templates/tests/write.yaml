{{- include "autopilot.prepare" . }}
{{- if .Values.tests.enabled }}
apiVersion: v1
kind: Pod
metadata:
  {{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
  {{- include "autopilot.metadata" (list . "-test" (dict "annotations" $hook)) | nindent 2 }}
spec:
  restartPolicy: Never
  {{- include "autopilot.everyPod" . | nindent 2 }}
  {{- with .Values.tls.existingSecret }}
  volumes: [{ name: tls, secret: { secretName: {{ quote . }} } }]
  {{- end }}
  containers:
    - name: test
      {{- include "autopilot.container" (list . .Values.image .Values.resources) | nindent 6 }}
      {{- $tls := "" }}
      {{- if .Values.tls.existingSecret }}
      {{- $tls = " --tls --cacert /tls/ca.crt --cert /tls/tls.crt --key /tls/tls.key" }}
      volumeMounts: [{ name: tls, mountPath: /tls, readOnly: true }]
      {{- end }}
      {{- with .Group.password }}
      env:
        - name: REDISCLI_AUTH
          valueFrom: { secretKeyRef: { name: {{ quote .secret }}, key: {{ quote .key }} } }
      {{- end }}
      command:
        - sh
        - -c
        - |
          # Deleting a key that is not there needs a primary that takes writes, and leaves the data as it is.
          replicas={{ div .Values.replicas 2 }}
          for service in {{ .Group.name }}-primary{{ if .Values.proxy.enabled }} {{ .Group.name }}-proxy{{ end }}; do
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
{{- end }}
