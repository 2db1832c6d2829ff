{{/* Short enough for the suffixes that the chart and KEDA add. */}}
{{- define "terrace.name" -}}
{{ contains "terrace" .Release.Name | ternary .Release.Name (print .Release.Name "-terrace") | trunc 48 | trimSuffix "-" }}
{{- end }}

{{/* This and the next two take (list $ COMPONENT). */}}
{{- define "terrace.selector" -}}
app.kubernetes.io/name: terrace
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "terrace.labels" -}}
{{ include "terrace.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "terrace.metadata" -}}
name: {{ include "terrace.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "terrace.labels" . | nindent 2 }}
{{- end }}

{{/* What every pod has. Takes (list $ "server") or (list $ "worker"). */}}
{{- define "terrace.pod" -}}
{{- $root := first . }}
{{- $own := get $root.Values (last .) -}}
serviceAccountName: {{ include "terrace.name" $root }}-{{ last . }}
automountServiceAccountToken: false
{{- /* A Service's variables would begin with TERRACE_, as flags do. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson $root.Values.image.pullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
affinity: {{ toJson $own.affinity }}
{{- end }}

{{- define "terrace.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "terrace.confined" -}}
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: { drop: [ALL] }
{{- end }}

{{/* The pod of the worker Deployment and of a job. Takes (list $ FLAGS). */}}
{{- define "terrace.workerPod" -}}
{{- $root := first . }}
{{- $worker := $root.Values.worker }}
{{- $sandboxed := eq $worker.sandbox "bubblewrap" -}}
{{ include "terrace.pod" (list $root "worker") }}
{{- /* The drain, then two minutes for interrupted engines to save. */}}
terminationGracePeriodSeconds: {{ add $worker.drainSeconds 150 }}
{{- if and $sandboxed (not $worker.privileged) }}
hostUsers: false
{{- end }}
containers:
  - name: worker
    {{- include "terrace.image" $root | nindent 4 }}
    args:
      - worker
      - --work-dir=/var/lib/terrace
      - --sandbox={{ $worker.sandbox }}
      - --drain-timeout={{ int $worker.drainSeconds }}s
      - --log-format={{ $root.Values.logFormat }}
      {{- last . | toYaml | nindent 6 }}
    env:
      - name: TERRACE_URL
        {{- if $root.Values.server.enabled }}
        value: http://{{ include "terrace.name" $root }}-server.{{ $root.Release.Namespace }}.svc:8080
        {{- else }}
        value: {{ quote $root.Values.url }}
        {{- end }}
      - name: TERRACE_TOKEN
        valueFrom:
          secretKeyRef: { name: {{ quote $root.Values.secretName }}, key: worker-token }
      {{- range $worker.env }}
      - {{ toJson . }}
      {{- end }}
    securityContext:
      {{- if not $sandboxed }}
      {{- include "terrace.confined" $root | nindent 6 }}
      {{- else if $worker.privileged }}
      readOnlyRootFilesystem: true
      privileged: true
      seccompProfile: { type: Unconfined }
      {{- else }}
      {{- include "terrace.confined" $root | nindent 6 }}
      {{- /* The kernel gives a sandbox its own /proc only if none of this one is covered. */}}
      procMount: Unmasked
      seccompProfile: {{ toJson $worker.seccompProfile }}
      appArmorProfile: {{ toJson $worker.appArmorProfile }}
      {{- end }}
    resources: {{ toJson $worker.resources }}
    volumeMounts:
      - { name: work, mountPath: /var/lib/terrace }
      - { name: tmp, mountPath: /tmp }
      {{- range $worker.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  - { name: work, emptyDir: {} }
  - { name: tmp, emptyDir: {} }
  {{- range $worker.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
