# Deploys a Job whose parallelism and completions are divided among clusters. See docs/consumers.md.
# The GitRepository and the token's Secret are those of flux.yaml.
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSetInputProvider
metadata:
  name: import
  namespace: shop
  annotations:
    fluxcd.controlplane.io/reconcileEvery: 30s  # The default is 10 minutes, which a failover would have to wait for.
spec:
  type: ExternalService
  # Flux silently drops inputs beyond filter.limit. Keep the two limits equal, and a longer list is an error instead.
  url: https://placement.example.com/flux/inputs?namespace=shop&binding=import-job&limit=1000
  filter:
    limit: 1000
  secretRef:
    name: placement
---
apiVersion: fluxcd.controlplane.io/v1
kind: ResourceSet
metadata:
  name: import
  namespace: shop
spec:
  inputsFrom:
    - kind: ResourceSetInputProvider
      name: import
  resourcesTemplate: |
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: import-<< inputs.cluster >>
      namespace: shop
    spec:
      interval: 10m
      prune: true
      sourceRef:
        kind: GitRepository
        name: shop
      path: ./import
      targetNamespace: shop
      kubeConfig:
        secretRef:
          name: << inputs.cluster >>-kubeconfig
      <<- if hasKey inputs "replicas" >>
      patches:
        - target:
            kind: Job
            name: import
          patch: |
            - op: add
              path: /spec/parallelism
              value: << int inputs.replicas >>
            <<- if hasKey inputs "completions" >>
            - op: add
              path: /spec/completions
              value: << int inputs.completions >>
            <<- end >>
      <<- end >>
