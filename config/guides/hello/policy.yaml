apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: hello, namespace: hello}
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: hello}
  placement:
    clusterAffinity:
      labelSelector: {matchLabels: {env: prod}}
    replicaScheduling: {replicaSchedulingType: Divided}
