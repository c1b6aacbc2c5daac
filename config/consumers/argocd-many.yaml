# One Argo CD Application for each target of each binding in shop that is labelled deploy=gitops. See docs/consumers.md.
# It needs the ConfigMap and the token of argocd.yaml. A binding that is deleted, or loses the label, is undeployed.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: shop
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
            labelSelector: deploy=gitops
        requeueAfterSeconds: 30  # The default is 30 minutes, which a failover would have to wait for.
  template:
    metadata:
      name: "{{ .namespace }}-{{ .binding }}-{{ .cluster }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/shop.git
        targetRevision: main
        path: "apps/{{ .binding }}"  # Holds a kustomization.yaml.
      destination:
        name: "{{ .cluster }}"  # Argo CD must know the cluster by this name. Or use server: "{{ .apiEndpoint }}".
        namespace: "{{ .namespace }}"
      syncPolicy:
        automated:
          prune: true
        syncOptions: [CreateNamespace=true]
  # Sets the count wherever the kind keeps it or, for an autoscaled workload, the autoscaler's minimum. A set of
  # components and a plain resource come with neither, and then nothing is set.
  #
  # Keep the autoscaler in the workload's folder, under the workload's name, and set $maxReplicas to the lowest
  # maxReplicas among them: Kubernetes refuses a minimum above that.
  templatePatch: |
    {{- $maxReplicas := 20 }}
    {{- if and (hasKey . "replicas") (hasKey . "replicasPath") }}
    spec:
      source:
        kustomize:
          patches:
            - target:
                kind: {{ .kind }}
                name: {{ .workload }}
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
                name: {{ .workload }}
              patch: |
                - op: add
                  path: /spec/minReplicas
                  value: {{ min $maxReplicas (int .minReplicas) }}
    {{- else }}
    spec: {}
    {{- end }}
