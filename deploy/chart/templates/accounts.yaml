{{- range $component := list "server" "executors" "jobs" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "millrace.name" $ }}-{{ $component }}
  labels: {{- include "millrace.labels" (list $ $component) | nindent 4 }}
  annotations: {{ toJson (get $.Values $component).serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- end }}
