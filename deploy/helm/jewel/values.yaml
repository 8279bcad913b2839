image:
  # Build it from deploy/docker/Dockerfile, and push it to your registry.
  repository: ''
  # The chart's appVersion, if empty.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

api:
  # Your Secret with the tokens: one key for each name below.
  tokenSecret: jewel-tokens
  tokens:
    - { name: admin, role: admin }
  # Your Secret of type kubernetes.io/tls.
  tlsSecret: ''
  # Without tlsSecret, this must be true. Tokens then cross the cluster's network unencrypted.
  allowPlaintext: false

# Jewel's configuration, less `api` and `stateFolder`. Relative paths start at /etc/jewel.
config:
  switches: []

# Volumes with the files that `config` names. Each is mounted read-only at /etc/jewel/NAME.
files: {}

# The state folder: stored models, and what is wanted of each switch. Uninstalling keeps it.
persistence:
  size: 1Gi
  storageClass: ''
  existingClaim: ''

service:
  type: ClusterIP
  port: 8470
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  # How Prometheus verifies the certificate in api.tlsSecret. The name defaults to the Service's.
  tlsConfig: {}

resources:
  requests: { cpu: 250m, memory: 512Mi }

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
