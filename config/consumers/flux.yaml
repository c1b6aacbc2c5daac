# One Flux Kustomization for each target of the binding shop/web-deployment. See docs/consumers.md.
# It serves for a Job, a CronJob or any other kind as well: change only the names.
# Needs Flux Operator 0.43 or later, and a Secret <cluster>-kubeconfig in this namespace for each cluster.
#
# First store a token:
#   kubectl -n shop create secret generic placement \
#     --from-literal=token="$(placement token create flux --role reader --namespace shop)"
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSetInputProvider
metadata:
  name: web
  namespace: shop
  annotations:
    fluxcd.controlplane.io/reconcileEvery: 30s  # The default is 10 minutes, which a failover would have to wait for.
spec:
  type: ExternalService
  # Flux silently drops inputs beyond filter.limit. Keep the two limits equal, and a longer list is an error instead.
  url: https://placement.example.com/flux/inputs?namespace=shop&binding=web-deployment&limit=1000
  filter:
    limit: 1000
  secretRef:
    name: placement
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: shop
  namespace: shop
spec:
  interval: 5m
  url: https://git.example.com/shop.git
  ref:
    branch: main
---
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata:
  name: web
  namespace: shop
  annotations:
    # Otherwise a Kustomization that was pruned while its cluster was down can stay away for an hour.
    fluxcd.controlplane.io/reconcileEvery: 1m
spec:
  # A provider that was made again has no inputs yet. Without this, the workload would then be pruned everywhere.
  dependsOn:
    - apiVersion: fluxcd.controlplane.io/v1
      kind: ResourceSetInputProvider
      name: web
      namespace: shop
      ready: true
  inputsFrom:
    - kind: ResourceSetInputProvider
      name: web
  # The folder ./namespace holds the Namespace. It is never pruned, since other workloads may be in it.
  #
  # Sets the count wherever the kind keeps it or, for an autoscaled workload, the autoscaler's minimum. A set of
  # components and a plain resource come with neither, and then nothing is set.
  #
  # Keep the autoscaler in the workload's folder, under the name below, and set $maxReplicas to its maxReplicas:
  # Kubernetes refuses a minimum above that.
  resourcesTemplate: |
    <<- $maxReplicas := 20 >>
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: web-namespace-<< inputs.cluster >>
      namespace: shop
    spec:
      interval: 10m
      prune: false
      sourceRef:
        kind: GitRepository
        name: shop
      path: ./namespace
      kubeConfig:
        secretRef:
          name: << inputs.cluster >>-kubeconfig
    ---
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: web-<< inputs.cluster >>
      namespace: shop
    spec:
      interval: 10m
      prune: true
      dependsOn:
        - name: web-namespace-<< inputs.cluster >>
      sourceRef:
        kind: GitRepository
        name: shop
      path: ./web
      targetNamespace: shop
      kubeConfig:
        secretRef:
          name: << inputs.cluster >>-kubeconfig
      <<- if and (hasKey inputs "replicas") (hasKey inputs "replicasPath") >>
      patches:
        - target:
            kind: << inputs.kind >>
            name: web
          patch: |
            - op: add
              path: << inputs.replicasPath >>
              value: << int inputs.replicas >>
            <<- if hasKey inputs "completions" >>
            - op: add
              path: << dir inputs.replicasPath >>/completions
              value: << int inputs.completions >>
            <<- end >>
      <<- else if hasKey inputs "minReplicas" >>
      patches:
        - target:
            kind: HorizontalPodAutoscaler
            name: web
          patch: |
            - op: add
              path: /spec/minReplicas
              value: << min $maxReplicas (int inputs.minReplicas) >>
      <<- end >>
