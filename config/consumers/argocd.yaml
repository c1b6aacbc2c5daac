# One Argo CD Application for each target of the binding shop/web-deployment. See docs/consumers.md.
#
# First store a token where Argo CD may read it:
#   kubectl -n argocd create secret generic placement \
#     --from-literal=token="$(placement token create argocd --role reader --namespace shop)"
#   kubectl -n argocd label secret placement app.kubernetes.io/part-of=argocd
apiVersion: v1
kind: ConfigMap
metadata:
  name: placement
  namespace: argocd
data:
  baseUrl: https://placement.example.com
  token: $placement:token
  requestTimeout: "30"
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: web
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
            binding: web-deployment
        requeueAfterSeconds: 30  # The default is 30 minutes, which a failover would have to wait for.
  template:
    metadata:
      name: "web-{{ .cluster }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/shop.git
        targetRevision: main
        path: web  # Holds a kustomization.yaml.
      destination:
        name: "{{ .cluster }}"  # Argo CD must know the cluster by this name. Or use server: "{{ .apiEndpoint }}".
        namespace: shop
      syncPolicy:
        automated:
          prune: true
  # An autoscaled workload, a set of components and a plain resource come with no count, and then none is set.
  # Kustomize's own `replicas` knows only the built-in kinds. A patch serves for a Rollout or a CloneSet too.
  templatePatch: |
    {{- if hasKey . "replicas" }}
    spec:
      source:
        kustomize:
          patches:
            - target:
                kind: Deployment
                name: web
              patch: |
                - op: add
                  path: /spec/replicas
                  value: {{ int .replicas }}
    {{- else }}
    spec: {}
    {{- end }}
