# The test cluster has no pod network or DNS, so everything meets on the node's loopback.
image: {repository: localhost/millrace, tag: test}
database: {existingSecret: database}
store: {url: "s3://millrace/test", endpoint: "http://127.0.0.1:9000", region: us-east-1, existingSecret: bucket}
allow: {exec: true}

server:
  listenAddress: 127.0.0.1
  url: http://127.0.0.1:7878
  # So that a slow machine loses no lease, and a lost pod is known only by Kubernetes' word.
  args: [--lease=2m]
  env: [{name: KUBECONFIG, value: /etc/kubeconfig/config}]
  volumeMounts: [{name: kubeconfig, mountPath: /etc/kubeconfig}]
  # The node may have just two cores, and a gang's ranks need both.
  resources: {requests: {cpu: 0}}
  pod:
    hostNetwork: true
    volumes: [{name: kubeconfig, configMap: {name: kubeconfig}}]

executors:
  resources: {requests: {cpu: 0, memory: 256Mi}}
  pod: {hostNetwork: true}

jobs:
  env: [{name: MILLRACE_CHECKPOINT_INTERVAL, value: 200ms}]
  pod: {hostNetwork: true}
