"""CustomResourceDefinitions for Karmada's kinds. They check no field, so a test can play a newer Karmada."""

from tests.support.kube import collection
from tests.support.programs import eventually

_KINDS = (
    ("cluster.karmada.io/v1alpha1", "Cluster", "clusters", "Cluster"),
    ("work.karmada.io/v1alpha2", "ResourceBinding", "resourcebindings", "Namespaced"),
    ("work.karmada.io/v1alpha2", "ClusterResourceBinding", "clusterresourcebindings", "Cluster"),
    ("policy.karmada.io/v1alpha1", "PropagationPolicy", "propagationpolicies", "Namespaced"),
    ("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "clusterpropagationpolicies", "Cluster"),
    ("policy.karmada.io/v1alpha1", "FederatedResourceQuota", "federatedresourcequotas", "Namespaced"),
)


def define_kinds(server, *, cluster_status_apart=True):
    """Without `cluster_status_apart`, a cluster keeps the status that it is created with."""
    for api, kind, plural, scope in _KINDS:
        definition = _definition(api, kind, plural, scope, status_apart=cluster_status_apart or kind != "Cluster")
        server.request("POST", collection(definition), definition)
    for api, _, plural, _ in _KINDS:
        eventually(lambda path=f"/apis/{api}/{plural}": server.request("GET", path))


def _definition(api, kind, plural, scope, *, status_apart):
    group, version = api.split("/")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"subresources": {"status": {}} if status_apart else {}}],
        },
    }
