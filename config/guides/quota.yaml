apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: share, namespace: hello}
spec:
  overall: {cpu: 500m}
