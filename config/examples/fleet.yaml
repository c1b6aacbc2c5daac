# Five declared clusters: their status is written here, where `placement join` would have it collected.
---
# The largest production cluster.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: eu-west
  labels:
    env: prod
    geo: eu
spec:
  apiEndpoint: https://eu-west.k8s.example.com
  provider: aws
  region: eu-west-1
  zones: [eu-west-1a, eu-west-1b]
status:
  kubernetesVersion: v1.34.3
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady}
    - {type: CompleteAPIEnablements, status: "True", reason: Complete}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}, {name: cronjobs, kind: CronJob}]
    - groupVersion: cert-manager.io/v1
      resources: [{name: certificates, kind: Certificate}]
  nodeSummary: {totalNum: 12, readyNum: 12}
  resourceSummary:
    allocatable: {cpu: 96, memory: 384Gi, pods: 1320}
    allocated: {cpu: 36, memory: 140Gi, pods: 240}
  extensions:
    inventory:
      storage:
        classes:
          - {name: standard, default: true}
          - {name: fast-ssd}
---
# Its API discovery is partial, so nobody knows whether it still serves Certificate.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: eu-central
  labels:
    env: prod
    geo: eu
spec:
  apiEndpoint: https://eu-central.k8s.example.com
  provider: gcp
  region: europe-west3
  zones: [europe-west3-a]
status:
  kubernetesVersion: v1.34.3
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady}
    - type: CompleteAPIEnablements
      status: "False"
      reason: Partial
      message: discovery of cert-manager.io/v1 failed
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}, {name: cronjobs, kind: CronJob}]
  nodeSummary: {totalNum: 6, readyNum: 6}
  resourceSummary:
    allocatable: {cpu: 48, memory: 192Gi, pods: 660}
    allocated: {cpu: 18, memory: 70Gi, pods: 120}
  extensions:
    inventory:
      storage:
        classes:
          - {name: standard, default: true}
---
# Production in the United States.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: us-east
  labels:
    env: prod
    geo: us
spec:
  apiEndpoint: https://us-east.k8s.example.com
  provider: aws
  region: us-east-1
  zones: [us-east-1a, us-east-1b]
status:
  kubernetesVersion: v1.34.3
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady}
    - {type: CompleteAPIEnablements, status: "True", reason: Complete}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}, {name: cronjobs, kind: CronJob}]
    - groupVersion: cert-manager.io/v1
      resources: [{name: certificates, kind: Certificate}]
  nodeSummary: {totalNum: 8, readyNum: 8}
  resourceSummary:
    allocatable: {cpu: 64, memory: 256Gi, pods: 880}
    allocated: {cpu: 34, memory: 120Gi, pods: 160}
  extensions:
    inventory:
      storage:
        classes:
          - {name: standard, default: true}
          - {name: fast-ssd}
---
# Tainted, so it takes only workloads that tolerate the taint.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: us-batch
  labels:
    env: prod
    geo: us
spec:
  apiEndpoint: https://us-batch.k8s.example.com
  provider: gcp
  region: us-central1
  zones: [us-central1-a]
  taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
status:
  kubernetesVersion: v1.34.3
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady}
    - {type: CompleteAPIEnablements, status: "True", reason: Complete}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}, {name: cronjobs, kind: CronJob}]
  nodeSummary: {totalNum: 8, readyNum: 8}
  resourceSummary:
    allocatable: {cpu: 128, memory: 512Gi, pods: 880}
    allocated: {cpu: 16, memory: 64Gi, pods: 160}
  extensions:
    inventory:
      storage:
        classes:
          - {name: standard, default: true}
---
# Not for production, and without cert-manager.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: staging
  labels:
    env: staging
    geo: eu
spec:
  apiEndpoint: https://staging.k8s.example.com
  provider: azure
  region: westeurope
  zones: [westeurope-1]
status:
  kubernetesVersion: v1.35.0
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady}
    - {type: CompleteAPIEnablements, status: "True", reason: Complete}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}, {name: cronjobs, kind: CronJob}]
  nodeSummary: {totalNum: 2, readyNum: 2}
  resourceSummary:
    allocatable: {cpu: 16, memory: 64Gi, pods: 220}
    allocated: {cpu: 4, memory: 12Gi, pods: 40}
  extensions:
    inventory:
      storage:
        classes:
          - {name: standard, default: true}
