# Apply this to Karmada's API server after reader-rbac.yaml, when results are to be written back.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: placement-scheduler
rules:
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, resourcebindings/status, clusterresourcebindings, clusterresourcebindings/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: placement-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: placement-scheduler}
subjects:
  - {kind: ServiceAccount, name: placement, namespace: placement-system}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:placement"}
