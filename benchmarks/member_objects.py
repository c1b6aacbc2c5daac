"""The objects of a made-up member cluster. They have the fields and the size of real ones, managedFields included."""

import random
from collections.abc import Iterable, Iterator
from typing import Any

Document = dict[str, Any]

PODS_A_WORKLOAD = 10
NAMESPACES = 200
_OTHER_OWNERS = {0: "StatefulSet", 1: "DaemonSet", 2: "Job"}
_TIME = "2025-06-01T12:00:00Z"
_POD_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
_NODE_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")


def uid(rng: random.Random) -> str:
    text = f"{rng.getrandbits(128):032x}"
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def _field_set(value: Any) -> Document:
    if isinstance(value, dict):
        return {".": {}} | {f"f:{name}": _field_set(inner) for name, inner in value.items()}
    if isinstance(value, list):
        keyed = (each for each in value if isinstance(each, dict))
        return {f'k:{{"name":"{each.get("name") or each.get("type")}"}}': _field_set(each) for each in keyed}
    return {}


def _managed(**by_manager: Document) -> list[Document]:
    common = {"operation": "Update", "apiVersion": "v1", "time": _TIME, "fieldsType": "FieldsV1"}
    return [{"manager": name, **common, "fieldsV1": _field_set(fields)} for name, fields in by_manager.items()]


def _metadata(rng: random.Random, name: str, **fields: Any) -> Document:
    version = str(rng.getrandbits(30))
    return {"name": name, "uid": uid(rng), "resourceVersion": version, "creationTimestamp": _TIME, **fields}


def _owner(rng: random.Random, kind: str, name: str) -> list[Document]:
    version = "batch/v1" if kind.endswith("Job") else "apps/v1"
    flags = {"controller": True, "blockOwnerDeletion": True}
    return [{"apiVersion": version, "kind": kind, "name": name, "uid": uid(rng), **flags}]


def nodes(rng: random.Random, count: int) -> Iterator[Document]:
    for index in range(count):
        name, zone = f"node-{index:05}", f"eu-west-1{'abc'[index % 3]}"
        labels = {f"example.com/feature-{number}": "true" for number in range(12)} | {
            "kubernetes.io/hostname": name,
            "topology.kubernetes.io/region": "eu-west-1",
            "topology.kubernetes.io/zone": zone,
        }
        offers = {"cpu": "63770m", "memory": f"{255_000_000 + index % 7}Ki", "ephemeral-storage": "95Gi", "pods": "110"}
        status = {
            "capacity": offers,
            "allocatable": offers,
            "conditions": [
                {"type": kind, "status": str(kind == "Ready"), "lastHeartbeatTime": _TIME, "reason": "Kubelet"}
                for kind in _NODE_CONDITIONS
            ],
            "images": [
                {"names": [f"example.com/app@sha256:{rng.getrandbits(256):x}"], "sizeBytes": 1} for _ in range(50)
            ],
        }
        metadata = _metadata(rng, name, labels=labels, managedFields=_managed(kubelet={"labels": labels, **offers}))
        yield {"metadata": metadata, "spec": {"providerID": f"aws:///{zone}/i-{index:017x}"}, "status": status}


def _container(rng: random.Random, name: str) -> Document:
    requests = {"cpu": f"{rng.randint(1, 20) * 50}m", "memory": f"{rng.randint(1, 32) * 64}Mi"}
    return {
        "name": name,
        "image": f"example.com/{name}:{rng.getrandbits(32):x}",
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{number}", "value": f"{rng.getrandbits(64):x}"} for number in range(4)],
        "resources": {"requests": requests, "limits": {"memory": requests["memory"]}},
        "volumeMounts": [{"name": "api-access", "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io"}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10},
        "terminationMessagePath": "/dev/termination-log",
        "imagePullPolicy": "IfNotPresent",
    }


def _container_status(rng: random.Random, container: Document) -> Document:
    return {
        "name": container["name"],
        "state": {"running": {"startedAt": _TIME}},
        "ready": True,
        "restartCount": 0,
        "image": container["image"],
        "containerID": f"containerd://{rng.getrandbits(256):x}",
        "allocatedResources": container["resources"]["requests"],
        "resources": container["resources"],
    }


def pods(rng: random.Random, workloads: int, node_count: int) -> Iterator[Document]:
    """Nearly all belong to Deployments. The first few workloads are of the other kinds, so that those are read too."""
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": _TIME} for kind in _POD_CONDITIONS]
    for index in range(workloads):
        name, namespace = f"app-{index}-5d8f7", f"team-{index % NAMESPACES}"
        containers = [_container(rng, each) for each in ("app", "proxy")]
        tolerations = [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists"} for key in ("not-ready", "unreachable")
        ]
        spec = {
            "containers": containers,
            "initContainers": [_container(rng, "setup")] * (index % 3 == 0),
            "volumes": [{"name": "api-access", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}],
            "tolerations": tolerations,
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
        }
        shared = {
            "namespace": namespace,
            "labels": {"app.kubernetes.io/name": f"app-{index}", "pod-template-hash": "5d8f7"},
            "ownerReferences": _owner(rng, _OTHER_OWNERS.get(index, "ReplicaSet"), name),
            "managedFields": _managed(controller=spec, kubelet={"conditions": conditions}),
        }
        for replica in range(PODS_A_WORKLOAD):
            states = [_container_status(rng, container) for container in containers]
            yield {
                "metadata": _metadata(rng, f"{name}-{replica}", **shared),
                "spec": spec | {"nodeName": f"node-{rng.randrange(node_count):05}"},
                "status": {"phase": "Running", "conditions": conditions, "containerStatuses": states},
            }


def controllers(rng: random.Random, workloads: int, revisions: Iterable[str] = ()) -> Iterator[Document]:
    """Deployments or, with `revisions`, their ReplicaSets. Only metadata is asked for."""
    managed = _managed(controller={"containers": [_container(rng, each) for each in ("app", "proxy")]})
    for index in range(workloads):
        name, common = f"app-{index}", {"namespace": f"team-{index % NAMESPACES}", "managedFields": managed}
        owned = [(f"{name}-{each}", {"ownerReferences": _owner(rng, "Deployment", name)}) for each in revisions]
        for each, owners in owned or [(name, {})]:
            yield {"metadata": _metadata(rng, each, **common, **owners)}


def jobs(rng: random.Random) -> Iterator[Document]:
    owners = _owner(rng, "CronJob", "nightly")
    yield {"metadata": _metadata(rng, "app-2-5d8f7", namespace="team-2", ownerReferences=owners), "status": {}}


def quota(rng: random.Random, namespace: str, pods_used: int) -> Document:
    hard = {"pods": "100000", "requests.cpu": "100000", "requests.memory": "1000Ti"}
    used = {"pods": str(pods_used), "requests.cpu": str(pods_used), "requests.memory": f"{pods_used}Gi"}
    metadata = _metadata(rng, "limits", namespace=namespace, managedFields=_managed(controller=used))
    return {"metadata": metadata, "spec": {"hard": hard}, "status": {"hard": hard, "used": used}}


def claims(rng: random.Random, count: int) -> Iterator[Document]:
    for index in range(count):
        spec = {"volumeName": f"pv-{index}", "resources": {"requests": {"storage": "10Gi"}}}
        metadata = _metadata(rng, f"data-{index}", namespace="team-0", managedFields=_managed(controller=spec))
        yield {"metadata": metadata, "spec": spec, "status": {"phase": "Bound"}}


def volumes(rng: random.Random, count: int) -> Iterator[Document]:
    for index in range(count):
        zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [f"eu-west-1{'abc'[index % 3]}"]}
        affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}
        spec = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "nodeAffinity": affinity}
        metadata = _metadata(rng, f"pv-{index}", managedFields=_managed(controller=spec))
        yield {"metadata": metadata, "spec": spec, "status": {"phase": "Bound"}}


def discovery(groups: int, kinds: int) -> Document:
    """With no groups, the core API. A stock server has 17 kinds there, and some 45 more in 21 groups."""
    names = [f"group-{index}.k8s.io" for index in range(groups)] or [""]
    resources = [{"resource": f"things{index}", "responseKind": {"kind": f"Thing{index}"}} for index in range(kinds)]
    items = [{"metadata": {"name": name}, "versions": [{"version": "v1", "resources": resources}]} for name in names]
    return {"kind": "APIGroupDiscoveryList", "items": items}
