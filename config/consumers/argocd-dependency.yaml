# Deploys a ConfigMap from its own binding, so that several workloads can share it. See docs/applications.md.
# The plugin's ConfigMap is in argocd.yaml. A plain resource has no count, so nothing is patched.
# Do not use this for a HorizontalPodAutoscaler: argocd.yaml deploys that with its workload, and sets its minimum.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: web-config
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - plugin:
        configMapRef:
          name: placement
        input:
          parameters:
            namespace: shop
            binding: web-config-configmap
        requeueAfterSeconds: 30
  template:
    metadata:
      name: "web-config-{{ .cluster }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/shop.git
        targetRevision: main
        path: web-config
      destination:
        name: "{{ .cluster }}"
        namespace: shop
      syncPolicy:
        automated:
          prune: true
        syncOptions: [CreateNamespace=true]
