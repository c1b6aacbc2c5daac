"""A Karmada API for tests of the bridge.

By default it is a real kube-apiserver with definitions of our own for Karmada's kinds, and no controller. With
TESTS_KARMADA_KUBECONFIG it is the real Karmada that the file leads to, which must have no scheduler running. Either
way a test writes bindings and their reports itself, as Karmada's controllers would.
"""
