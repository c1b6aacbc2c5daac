"""Plain manifests and policies, as documents."""

from tests.builders import cluster

FLEET = cluster("a", 16, apis=("apps/v1/Deployment", "v1/ConfigMap", "v1/Service", "serving.knative.dev/v1/Service"))


def resource(api, name, namespace=None, **fields):
    version, _, kind = api.rpartition("/")
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def deployment(name, replicas=1, *, api="apps/v1/Deployment", namespace=None, config=None):
    """With `config`, its pods read the ConfigMap of that name."""
    container = {"name": "main", "resources": {"requests": {"cpu": "1"}}}
    if config:
        container["envFrom"] = [{"configMapRef": {"name": config}}]
    spec = {"template": {"spec": {"containers": [container]}}}
    return resource(api, name, namespace, spec=spec if replicas is None else spec | {"replicas": replicas})


def policy(*selected, **spec):
    """Sends exactly these resources to every cluster."""
    selectors = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": each["metadata"]["name"]} for each in selected
    ]
    spec = {"resourceSelectors": selectors, "placement": {}, **spec}
    return resource("policy.karmada.io/v1alpha1/ClusterPropagationPolicy", "everywhere", spec=spec)


def app(*resources, **spec):
    return [*resources, policy(*resources, **spec)]
