{{- $worker := .Values.worker }}
{{- $this := list . "worker" }}
{{- $runs := .Values.podPerJob.enabled | ternary 0 (int $worker.runs) }}
{{- $flags := list (printf "--workers=%d" $runs) (printf "--checkouts=%d" (int $worker.checkouts)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
  annotations: {{ toJson $worker.serviceAccountAnnotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
spec:
  replicas: {{ int $worker.replicas }}
  {{- /* A worker that cannot sandbox exits at once, and must not replace one that can. */}}
  minReadySeconds: 10
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      {{- include "terrace.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "terrace.labels" $this | nindent 8 }}
      annotations: {{ toJson $worker.podAnnotations }}
    spec:
      {{- include "terrace.workerPod" (list . $flags) | nindent 6 }}
