# Replicas share nothing. Each has its own names and volume, and clients choose one by its address.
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

# The daemon takes 80% of the memory limit for tensors, and a thread for each CPU of the limit.
resources:
  requests: { cpu: "2", memory: 8Gi }
  limits: { memory: 8Gi }

drainSeconds: 20
# More flags for tensoryard-server, such as --quota=interns=4GiB.
extraArgs: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
