# The settings of the daemons and of the CLI pod. ../settings.yaml lists them all.
listen: "[::]:8080" # IPv6 and IPv4, so that it works whichever of them the cluster has.
