image:
  # Required. Build deploy/Dockerfile and push it to your registry.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the address that people use. Without servers, it is the one that the workers call.
url: ""

# Required: a Secret of yours. The chart never holds a secret itself, so removing it cannot remove the key.
# Workers read worker-token. Servers also read database-url, redis-url and secret-key, and
# aws-access-key-id and aws-secret-access-key if they are there.
secretName: ""

logFormat: json

server:
  enabled: true
  replicas: 2
  storage:
    # Required: s3://bucket/prefix
    url: ""
    region: ""
    # For a store other than Amazon's.
    endpoint: ""
  # For each server. A rolling update runs one server more.
  databaseConnections: 16
  # The ranges of your ingress controller, whose X-Forwarded-For is believed.
  trustedProxies: []
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecretName: ""
  # For the Prometheus Operator.
  serviceMonitor:
    enabled: false
    labels: {}
  # Any other flag, as a container's env: [{name: TERRACE_KEEP_LOGS, value: 90d}]
  env: []
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  # For web identity, in place of the two aws keys.
  serviceAccountAnnotations: {}
  podAnnotations: {}
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 2
  # Plans and applies at once in each pod. With podPerJob, these pods take none.
  runs: 2
  checkouts: 2
  # How long running jobs get when a pod is stopped. Its grace period is 150 s longer.
  drainSeconds: 600
  # bubblewrap or none.
  sandbox: bubblewrap
  # For bubblewrap where pods cannot have a user namespace. The worker is still not root.
  privileged: false
  # For bubblewrap. A Localhost profile must allow user namespaces, mount and pivot_root.
  seccompProfile: { type: Unconfined }
  appArmorProfile: { type: Unconfined }
  env: []
  # At a memory limit the whole container is killed, engines included. Set TERRACE_MAX_RUN_MEMORY well below one.
  resources:
    requests: { cpu: 500m, memory: 1Gi }
  serviceAccountAnnotations: {}
  podAnnotations: {}
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A KEDA ScaledJob that starts a pod, with the worker's settings, for each plan and apply.
podPerJob:
  enabled: false
  # Required: a Prometheus that scrapes the servers.
  prometheusUrl: ""
  # A TriggerAuthentication for it, and its modes, such as bearer.
  authenticationName: ""
  authModes: ""
  # The pool that the token belongs to: shared, or apool-...
  pool: shared
  # Labels that tell this installation's metrics from another's. With serviceMonitor they are set for you.
  matchLabels: {}
  maxPods: 20
  pollSeconds: 5
  # How long a pod waits when another has taken its job.
  maxIdleSeconds: 60
