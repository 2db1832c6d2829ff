{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $this := list . "server" }}
{{- $secret := quote .Values.secretName }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
  annotations: {{ toJson $server.serviceAccountAnnotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
spec:
  replicas: {{ int $server.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "terrace.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "terrace.labels" $this | nindent 8 }}
      annotations: {{ toJson $server.podAnnotations }}
    spec:
      {{- include "terrace.pod" $this | nindent 6 }}
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "terrace.selector" $this | nindent 14 }}
      containers:
        - name: server
          {{- include "terrace.image" . | nindent 10 }}
          args:
            - serve
            - --workers=0
            - --listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:9090
            - --log-format={{ .Values.logFormat }}
            {{- range $server.trustedProxies }}
            - {{ print "--trusted-proxy=" . | quote }}
            {{- end }}
          {{- /* Not flags, so that `terrace admin` in this container finds the same storage. */}}
          env:
            - { name: TERRACE_URL, value: {{ quote .Values.url }} }
            - { name: TERRACE_DATA_DIR, value: /var/lib/terrace }
            - { name: TERRACE_SECRET_KEY_FILE, value: /etc/terrace/secret.key }
            - { name: TERRACE_DATABASE_CONNECTIONS, value: {{ int $server.databaseConnections | quote }} }
            - { name: TERRACE_STORAGE_URL, value: {{ quote $server.storage.url }} }
            {{- with $server.storage.region }}
            - { name: AWS_REGION, value: {{ quote . }} }
            {{- end }}
            {{- with $server.storage.endpoint }}
            - { name: AWS_ENDPOINT_URL, value: {{ quote . }} }
            {{- end }}
            - name: TERRACE_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: {{ $secret }}, key: database-url }
            - name: TERRACE_REDIS_URL
              valueFrom:
                secretKeyRef: { name: {{ $secret }}, key: redis-url }
            - name: TERRACE_WORKER_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ $secret }}, key: worker-token }
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: { name: {{ $secret }}, key: aws-access-key-id, optional: true }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: {{ $secret }}, key: aws-secret-access-key, optional: true }
            {{- range $server.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          {{- /* Ten minutes, for a migration. */}}
          startupProbe:
            httpGet: { port: http, path: /healthz }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { port: http, path: /healthz }
            timeoutSeconds: 5
          {{- /* An outage of Redis or the bucket must not take every server out of the Service. */}}
          readinessProbe:
            httpGet: { port: http, path: "/readyz?exclude=bus,storage" }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- /* Requests still arrive until every node has heard that this pod is leaving. */}}
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            {{- include "terrace.confined" . | nindent 12 }}
          resources: {{ toJson $server.resources }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/terrace }
            - { name: tmp, mountPath: /tmp }
            - { name: key, mountPath: /etc/terrace, readOnly: true }
            {{- range $server.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: key
          secret:
            secretName: {{ $secret }}
            items: [{ key: secret-key, path: secret.key }]
        {{- range $server.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "terrace.selector" $this | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
    - { name: metrics, port: 9090, targetPort: metrics }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "terrace.selector" $this | nindent 6 }}
{{- if $server.ingress.enabled }}
{{- $host := (urlParse .Values.url).hostname | quote }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
  annotations: {{ toJson $server.ingress.annotations }}
spec:
  {{- with $server.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $server.ingress.tlsSecretName }}
  tls:
    - { hosts: [{{ $host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "terrace.name" . }}-server
                port: { name: http }
{{- end }}
{{- if $server.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "terrace.metadata" $this | nindent 2 }}
    {{- with $server.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "terrace.selector" $this | nindent 6 }}
  endpoints:
    {{- /* A pod per job waits for the next scrape. */}}
    - { port: metrics, interval: {{ .Values.podPerJob.enabled | ternary "5s" "30s" }} }
{{- end }}
{{- end }}
