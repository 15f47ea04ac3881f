{{- if .Values.jobs.enabled }}
{{- $name := include "millrace.name" . }}
{{- $labels := include "millrace.labels" (list . "server") -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-jobs
  labels: {{- $labels | nindent 4 }}
data:
  pod.yaml: | {{- include "millrace.jobTemplate" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-server
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, delete]}
  # Events say why a Job could not create its pod.
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  # Each Job's token, which goes with the Job.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-server
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-server}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-server, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
