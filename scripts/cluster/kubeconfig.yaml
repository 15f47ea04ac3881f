# For the server's pod: the API server's own address, and the token of the chart's service account.
apiVersion: v1
kind: Config
current-context: pod
clusters:
  - name: test
    cluster:
      server: https://127.0.0.1:6443
      certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
users: [{name: pod, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}]
contexts: [{name: pod, context: {cluster: test, user: pod}}]
