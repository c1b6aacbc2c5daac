# One Flux Kustomization for each target of the binding shop/web-deployment. See docs/consumers.md.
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
spec:
  inputsFrom:
    - kind: ResourceSetInputProvider
      name: web
  # An autoscaled workload, a set of components and a plain resource come with no count, and then none is set.
  resourcesTemplate: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: web-<< inputs.cluster >>
      namespace: shop
    spec:
      interval: 10m
      prune: true
      sourceRef:
        kind: GitRepository
        name: shop
      path: ./web
      targetNamespace: shop
      kubeConfig:
        secretRef:
          name: << inputs.cluster >>-kubeconfig
      <<- if hasKey inputs "replicas" >>
      patches:
        - target:
            kind: Deployment
            name: web
          patch: |
            - op: add
              path: /spec/replicas
              value: << int inputs.replicas >>
      <<- end >>
