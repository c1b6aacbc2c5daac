# One Argo CD Application for each target of the binding shop/web-deployment. See docs/consumers.md.
# It serves for a Job, a CronJob or any other kind as well: change only the names.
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
        syncOptions: [CreateNamespace=true]
  # Sets the count wherever the kind keeps it or, for an autoscaled workload, the autoscaler's minimum. A set of
  # components and a plain resource come with neither, and then nothing is set.
  #
  # Keep the autoscaler in the workload's folder, under the name below, and set $maxReplicas to its maxReplicas:
  # Kubernetes refuses a minimum above that.
  templatePatch: |
    {{- $maxReplicas := 20 }}
    {{- if and (hasKey . "replicas") (hasKey . "replicasPath") }}
    spec:
      source:
        kustomize:
          patches:
            - target:
                kind: {{ .kind }}
                name: web
              patch: |
                - op: add
                  path: {{ .replicasPath }}
                  value: {{ int .replicas }}
                {{- if hasKey . "completions" }}
                - op: add
                  path: {{ dir .replicasPath }}/completions
                  value: {{ int .completions }}
                {{- end }}
    {{- else if hasKey . "minReplicas" }}
    spec:
      source:
        kustomize:
          patches:
            - target:
                kind: HorizontalPodAutoscaler
                name: web
              patch: |
                - op: add
                  path: /spec/minReplicas
                  value: {{ min $maxReplicas (int .minReplicas) }}
    {{- else }}
    spec: {}
    {{- end }}
