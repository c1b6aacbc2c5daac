"""Multi-cluster placement for Kubernetes fleets."""
