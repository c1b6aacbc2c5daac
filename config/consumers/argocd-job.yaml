# Deploys a Job whose parallelism and completions are divided among clusters. See docs/consumers.md.
# The plugin's ConfigMap is in argocd.yaml.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: import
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
            binding: import-job
        requeueAfterSeconds: 30
  template:
    metadata:
      name: "import-{{ .cluster }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/shop.git
        targetRevision: main
        path: import  # Holds a kustomization.yaml.
      destination:
        name: "{{ .cluster }}"
        namespace: shop
      syncPolicy:
        automated:
          prune: true
  templatePatch: |
    {{- if hasKey . "replicas" }}
    spec:
      source:
        kustomize:
          patches:
            - target:
                kind: Job
                name: import
              patch: |
                - op: add
                  path: /spec/parallelism
                  value: {{ int .replicas }}
                {{- if hasKey . "completions" }}
                - op: add
                  path: /spec/completions
                  value: {{ int .completions }}
                {{- end }}
    {{- else }}
    spec: {}
    {{- end }}
