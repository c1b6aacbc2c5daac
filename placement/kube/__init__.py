"""Talks to any Kubernetes API server: kubeconfigs, credentials, transport, lists and watches."""
