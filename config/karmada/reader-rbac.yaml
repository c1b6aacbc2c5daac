# Apply this to Karmada's API server. It only reads, and is all that --shadow needs. See docs/bridge.md.
# The rights go to a service account, and to a user for those who sign a client certificate instead.
apiVersion: v1
kind: Namespace
metadata:
  name: placement-system
  labels:
    namespace.karmada.io/skip-auto-propagation: "true"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: placement
  namespace: placement-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: placement-reader
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch]
  # For the annotation placement/extensions.
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies]
    verbs: [list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [federatedresourcequotas]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: placement-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: placement-reader}
subjects:
  - {kind: ServiceAccount, name: placement, namespace: placement-system}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:placement"}
