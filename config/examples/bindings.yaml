# This certificate is already on eu-central, whose API list is partial and lacks the kind.
# An incomplete list removes nothing, so eu-central stays: it is a sticky target.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: shop-tls-certificate
  namespace: shop
spec:
  resource:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    namespace: shop
    name: shop-tls
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels:
          geo: eu
  clusters:
    - name: eu-central
    - name: eu-west
---
# This one has the same rules but is new, so it avoids eu-central.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: admin-tls-certificate
  namespace: shop
spec:
  resource:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    namespace: shop
    name: admin-tls
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels:
          geo: eu
