# The settings of the daemons and of the CLI pod. ../settings.yaml lists them all.
listen: 0.0.0.0:8080
