# Two daemons on a PostgreSQL of your own. docs/operations.md has the steps and the two Secrets that these expect.
#   kubectl apply -k config/deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: placement
resources:
  - namespace.yaml
  - daemon.yaml
  - cli.yaml
images:
  # Build the Dockerfile, push the image, and name it here.
  - name: placement-engine
    newName: registry.example.com/placement-engine
    newTag: 0.1.0
configMapGenerator:
  # Its name carries a hash, so that an edit restarts the pods.
  - name: placement-settings
    files: [settings.yaml]
