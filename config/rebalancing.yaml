# A fleet that one decision at a time uses badly: placement rebalance --dry-run -f config/rebalancing.yaml
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: gpu}
spec:
  extensions:
    prices: {cpu: "0.05", nvidia.com/gpu: "0.9"}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]
  resourceSummary:
    allocatable: {cpu: "16", nvidia.com/gpu: "2"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: plain}
spec:
  extensions:
    prices: {cpu: "0.03"}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]
  resourceSummary:
    allocatable: {cpu: "16"}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: web, namespace: shop}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  replicas: 12
  replicaRequirements:
    resourceRequest: {cpu: "1"}
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata: {name: train, namespace: shop}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: train}
  replicas: 2
  replicaRequirements:
    resourceRequest: {cpu: "8", nvidia.com/gpu: "1"}
  placement:
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
