# Apply this to Karmada's API server for the setting karmada_proxied_clusters. Each member must grant the user the
# role of ../member-rbac.yaml too. The service account is left out: the proxy would take it only together with its
# groups, and so admit every other service account. See docs/bridge.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: placement-proxy
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: placement-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: placement-proxy}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:placement"}
