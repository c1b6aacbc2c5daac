# The daemons of ../../deploy, as a scheduler of Karmada. Apply this to the cluster that is to run them, and not to
# Karmada's API server. The Secret placement-kubeconfigs must have Karmada's kubeconfig under the key `karmada`.
#   kubectl apply -k config/karmada/deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: placement
resources:
  - ../../deploy
configMapGenerator:
  - name: placement-settings
    behavior: replace
    files: [settings.yaml]
