# Each replica has its own names and volume, and clients choose one by its address.
replicas: 1

image:
  # Where you pushed the image.
  repository: tensoryard
  # By default the chart's version, with "-cuda" after it if gpu.enabled.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Both of these, or else `insecure: true`.
# A Secret whose key "tokens" is a token file.
tokenSecret: ""
tls:
  # A kubernetes.io/tls Secret.
  secret: ""
  # Also require client certificates that the Secret's "ca.crt" signed.
  mutual: false
insecure: false

metrics:
  enabled: false
  # A Secret whose key "password" guards them. Needed unless `insecure`.
  passwordSecret: ""

persistence:
  # Without it, names last only as long as the pod.
  enabled: true
  size: 50Gi
  storageClass: ""

# One for each replica.
gpu:
  enabled: false
  resource: nvidia.com/gpu
  # "nvidia" on k3s, and wherever else NVIDIA's runtime is not the node's default.
  runtimeClassName: ""

# The daemon takes 80% of the memory limit for tensors, and a thread for each CPU of the limit.
resources:
  requests: { cpu: "2", memory: 8Gi }
  limits: { memory: 8Gi }

# These three, and the Secrets' contents, change without a restart.
# By tenant, as in { interns: 4GiB }.
quotas: {}
diskQuotas: {}
# Such as research:models/.
shares: []

drainSeconds: 20
# More flags for tensoryard-server, such as --stall-timeout=120.
extraArgs: []

# A Dask worker beside each replica. The replicas may then copy from one another, so with TLS the
# Secret needs "ca.crt", and a certificate for *.NAME.NAMESPACE.svc.
dask:
  enabled: false
  # Of your own scheduler, such as tcp://dask-scheduler:8786.
  scheduler: ""
  # One with tensoryard[dask] installed.
  image: ""
  # A Secret whose key "token" is the workers' token. Needed with tokenSecret.
  tokenSecret: ""
  # Workers hold references, and a chunk while they load it.
  resources:
    requests: { cpu: 500m, memory: 2Gi }
    limits: { memory: 2Gi }
  # More flags for `dask worker`.
  extraArgs: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
