{{- /* Refuses what would install and then not work. */}}
{{- $server := .Values.server }}
{{- $worker := .Values.worker }}
{{- $jobs := .Values.podPerJob }}

{{- if not .Values.image.repository }}
{{- fail "Set image.repository to where you pushed the image of deploy/Dockerfile." }}
{{- end }}
{{- if not .Values.url }}
{{- fail "Set url to the address of Terrace, such as https://terrace.example.com." }}
{{- end }}
{{- if not .Values.secretName }}
{{- fail "Set secretName to a Secret with the keys that values.yaml lists." }}
{{- end }}
{{- if and $server.enabled (not $server.storage.url) }}
{{- fail "Set server.storage.url to s3://bucket/prefix. A server's own disk ends with its pod." }}
{{- end }}
{{- if and $jobs.enabled (eq $worker.sandbox "none") }}
{{- fail "podPerJob needs worker.sandbox=bubblewrap. An unsandboxed plan applies only on the worker that made it." }}
{{- end }}
{{- if and $jobs.enabled (not $jobs.prometheusUrl) }}
{{- fail "Set podPerJob.prometheusUrl to a Prometheus that scrapes the servers." }}
{{- end }}
{{- if and $worker.replicas (not $worker.checkouts) (or $jobs.enabled (not $worker.runs)) }}
{{- fail "The worker Deployment would take no jobs. Raise worker.checkouts, or set worker.replicas=0." }}
{{- end }}
{{- if and (eq $worker.sandbox "bubblewrap") (not $worker.privileged) (semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "Before Kubernetes 1.33, bubblewrap needs worker.privileged=true." }}
{{- end }}

{{- /* A Secret that is yet to be made cannot be checked, nor any under `helm template`. */}}
{{- with (lookup "v1" "Secret" .Release.Namespace .Values.secretName).data }}
{{- $data := . }}
{{- $urls := $server.enabled | ternary (list "database-url" "redis-url") list }}
{{- range $server.enabled | ternary (list "worker-token" "secret-key") (list "worker-token") }}
{{- if lt (get $data . | b64dec | trim | len) 32 }}
{{- fail (printf "The Secret %s needs a %s of at least 32 characters." $.Values.secretName .) }}
{{- end }}
{{- end }}
{{- range $urls }}
{{- if not (get $data . | b64dec | regexMatch "://[^/@]*:[^/@]+@|[?&](password|sslcert)=[^&]") }}
{{- fail (printf "The Secret %s needs a %s with a password, because runs share the workers' network." $.Values.secretName .) }}
{{- end }}
{{- end }}
{{- end }}
