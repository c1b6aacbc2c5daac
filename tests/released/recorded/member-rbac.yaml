# The least that the collector needs in a member cluster. It only reads.
#   kubectl apply -f config/member-rbac.yaml
# To use another identity, such as a cloud IAM role, change the subject of the ClusterRoleBinding.
apiVersion: v1
kind: Namespace
metadata:
  name: placement-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: placement-collector
  namespace: placement-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: placement-collector
rules:
  # Readiness and discovery. Most clusters grant these to every user already.
  - nonResourceURLs: [/readyz, /healthz, /version, /api, /api/*, /apis, /apis/*]
    verbs: [get]
  # The UID of kube-system identifies the cluster.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # Capacity. Whoever may list pods can read their inline environment values; the collector stores none.
  - apiGroups: [""]
    resources: [nodes, pods, resourcequotas]
    verbs: [list]
  # Tracing pods to their workloads, and seeing that a Job has ended.
  - apiGroups: [apps]
    resources: [replicasets, deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  # Storage, for workloads with volume claims.
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csistoragecapacities]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: placement-collector
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: placement-collector
subjects:
  - kind: ServiceAccount
    name: placement-collector
    namespace: placement-system
