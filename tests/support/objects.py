"""Kubernetes objects for members, as short as an API server allows."""

WIDGETS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}

# Its Service does not exist, so its group never answers.
BROKEN_API = {
    "apiVersion": "apiregistration.k8s.io/v1",
    "kind": "APIService",
    "metadata": {"name": "v1.broken.example.com"},
    "spec": {
        "group": "broken.example.com",
        "version": "v1",
        "service": {"namespace": "default", "name": "absent"},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    },
}

_VERSIONS = {"Job": "batch/v1", "CronJob": "batch/v1", "Widget": "example.com/v1"}


def _object(version, kind, name, namespace=None, owner=None, labels=None, **rest):
    """`owner` is written like `ReplicaSet/web-1`, and serves as the owner's UID too."""
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    if owner:
        owner_kind, owner_name = owner.split("/")
        reference = {"kind": owner_kind, "name": owner_name, "uid": owner, "controller": True}
        metadata["ownerReferences"] = [{"apiVersion": _VERSIONS.get(owner_kind, "apps/v1"), **reference}]
    return {"apiVersion": version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **rest}


def custom_kind(api_version, kind):
    """A CustomResourceDefinition that takes any content."""
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, "versions": versions}
    return _object("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def _containers(requests):
    # An extended resource needs a limit that equals its request.
    limits = {name: value for name, value in requests.items() if "/" in name}
    return [{"name": "main", "image": "app", "resources": {"requests": requests, "limits": limits}}]


def node(name, cpu=8, *, memory="64Gi", ready=True, labels=None, offers=None, **spec):
    allocatable = {"cpu": str(cpu), "memory": memory, "pods": "110", **(offers or {})}
    conditions = [{"type": "Ready", "status": str(ready)}]
    status = {"capacity": allocatable, "allocatable": allocatable, "conditions": conditions}
    return _object("v1", "Node", name, labels=labels, spec=spec, status=status)


def pod(name, cpu=1, on=None, *, owner=None, namespace="default", labels=None, requests=None, status=None, **spec):
    """Running and Ready if it is `on` a node, else Pending. `owner` is written like `ReplicaSet/web-1`."""
    spec = {"containers": _containers(requests or {"cpu": str(cpu)}), **spec}
    made = _object("v1", "Pod", name, namespace, owner, labels, spec=spec)
    if on:
        spec.setdefault("nodeName", on)
        made["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    if status:
        made["status"] = status
    return made


def workload(kind, name, replicas=1, cpu=1, *, owner=None, namespace="default", **pod_spec):
    """A Deployment, ReplicaSet or StatefulSet. Further arguments go into its pods' spec."""
    pod_spec = {"containers": _containers({"cpu": str(cpu)}), **pod_spec}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return _object("apps/v1", kind, name, namespace, owner, spec=spec)


def deployed(name, nodes, cpu=1):
    """A Deployment's ReplicaSet, and a Ready pod on each of the nodes."""
    pods = [pod(f"{name}-abc-{index}", cpu, on, owner=f"ReplicaSet/{name}-abc") for index, on in enumerate(nodes)]
    return [workload("ReplicaSet", f"{name}-abc", len(nodes), cpu, owner=f"Deployment/{name}"), *pods]


def job(name, *, owner=None, complete=False):
    spec = {"template": {"spec": {"restartPolicy": "Never", "containers": _containers({"cpu": "1"})}}}
    made = _object("batch/v1", "Job", name, "default", owner, spec=spec)
    if complete:
        times = {"startTime": "2025-01-01T00:00:00Z", "completionTime": "2025-01-01T00:01:00Z"}
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        made["status"] = {**times, "succeeded": 1, "conditions": conditions}
    return made


def config_map(name, *, namespace="default"):
    return _object("v1", "ConfigMap", name, namespace, data={"mode": "live"})


def secret(name, *, namespace="default"):
    return _object("v1", "Secret", name, namespace, stringData={"password": "example"})


def service(name, *, namespace="default", **selector):
    return _object("v1", "Service", name, namespace, spec={"selector": selector, "ports": [{"port": 80}]})


def quota(hard, used, *, name="limits", namespace="default", **spec):
    status = {"hard": hard, "used": used}
    return _object("v1", "ResourceQuota", name, namespace, spec={"hard": hard, **spec}, status=status)


def storage_class(name, provisioner="disk.example.com", *, default=False, **fields):
    made = _object("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, **fields)
    if default:
        made["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    return made


def csi_driver(name, *, publishes):
    return _object("storage.k8s.io/v1", "CSIDriver", name, spec={"storageCapacity": publishes})


def storage_capacity(name, class_name, capacity, **fields):
    fields = {"storageClassName": class_name, "capacity": capacity, **fields}
    return _object("storage.k8s.io/v1", "CSIStorageCapacity", name, "default", **fields)


def volume(name, size, class_name="", *, phase="Available", zone=None, **spec):
    spec |= {"capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"], "storageClassName": class_name}
    if zone:
        test = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [test]}]}}
    return _object("v1", "PersistentVolume", name, spec=spec | {"hostPath": {"path": "/data"}}, status={"phase": phase})


def claim(name, bound_to=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": bound_to}
    status = {"phase": "Bound" if bound_to else "Pending"}
    return _object("v1", "PersistentVolumeClaim", name, "default", spec=spec, status=status)


def mounts(*claims):
    """A pod's `volumes`, for the claims of these names."""
    return [{"name": f"v{index}", "persistentVolumeClaim": {"claimName": name}} for index, name in enumerate(claims)]
