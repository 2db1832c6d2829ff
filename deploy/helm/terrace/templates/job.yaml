{{- if .Values.podPerJob.enabled }}
{{- $jobs := .Values.podPerJob }}
{{- $this := list . "job" }}
{{- $flags := list "--once" "--workers=1" "--checkouts=0" (printf "--max-idle=%ds" (int $jobs.maxIdleSeconds)) }}
{{- $stay := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" "karpenter.sh/do-not-disrupt" "true" }}
{{- $labels := merge (dict "pool" $jobs.pool) $jobs.matchLabels }}
{{- if and .Values.server.enabled .Values.server.serviceMonitor.enabled }}
{{- $labels = merge $labels (dict "namespace" .Release.Namespace "service" (print (include "terrace.name" .) "-server")) }}
{{- end }}
{{- $series := list `kind=~"plan|apply"` }}
{{- range $name, $value := $labels }}
{{- $series = append $series (print $name "=" (quote $value)) }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
spec:
  pollingInterval: {{ int $jobs.pollSeconds }}
  maxReplicaCount: {{ int $jobs.maxPods }}
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 10
  {{- /* By default, an upgrade would delete the Jobs that are applying. */}}
  rollout: { strategy: gradual }
  {{- /* The depth leaves out running jobs, which the default would subtract again. */}}
  scalingStrategy: { strategy: accurate }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $jobs.prometheusUrl }}
        {{- /* Every server reports the same figures. */}}
        query: {{ printf "sum(max by (kind) (terrace_queue_depth{%s}))" (join "," $series) | quote }}
        threshold: "1"
        {{- /* A pool has no series while it is idle. If shared has none, the servers are not being scraped. */}}
        ignoreNullValues: {{ ne $jobs.pool "shared" | quote }}
        {{- with $jobs.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with $jobs.authenticationName }}
      authenticationRef: { name: {{ quote . }} }
      {{- end }}
  jobTargetRef:
    backoffLimit: 3
    template:
      metadata:
        labels:
          {{- include "terrace.labels" $this | nindent 10 }}
        annotations: {{ merge (dict) .Values.worker.podAnnotations $stay | toJson }}
      spec:
        {{- /* A worker that restarts in the same pod delivers what it left in its directory. */}}
        restartPolicy: OnFailure
        {{- include "terrace.workerPod" (list . $flags) | nindent 8 }}
{{- end }}
