# The front end runs in production, divided in proportion to the room that each cluster has.
# A ConfigMap has no replicas, so every chosen cluster gets it.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: frontend
  namespace: shop
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      labelSelector:
        matchLabels:
          tier: frontend
    - apiVersion: v1
      kind: ConfigMap
      name: web-config
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels:
          env: prod
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        dynamicWeight: AvailableReplicas
  failover:
    cluster: {}
---
# The database runs on one cluster in Europe. Only eu-west has its storage class.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: orders-db
  namespace: shop
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: orders-db
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels:
          env: prod
          geo: eu
    spreadConstraints:
      - spreadByField: cluster
        minGroups: 1
        maxGroups: 1
---
# CronJobs of every namespace go to the batch cluster or, if they do not fit there, to the rest of production.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: batch
spec:
  resourceSelectors:
    - apiVersion: batch/v1
      kind: CronJob
  placement:
    clusterAffinities:
      - affinityName: dedicated
        clusterNames: [us-batch]
      - affinityName: shared
        labelSelector:
          matchLabels:
            env: prod
    clusterTolerations:
      - key: dedicated
        value: batch
        effect: NoSchedule
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Aggregated
