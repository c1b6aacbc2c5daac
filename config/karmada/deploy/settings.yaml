# The settings of the daemons and of the CLI pod. ../../settings.yaml lists them all.
listen: "[::]:8080"
karmada_kubeconfig: /etc/placement/kubeconfigs/karmada
shadow: true # Set this to false, and apply ../scheduler-rbac.yaml, to have results written back.
scheduler_name: placement
