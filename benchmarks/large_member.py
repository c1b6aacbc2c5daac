"""A large cluster's API server, on loopback. It prints its port, and serves until its standard input closes.

Objects have the fields and the size of real ones, managedFields included. Pages are made and compressed beforehand.
"""

import gzip
import random
import sys
import threading
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from typing import Any
from urllib.parse import parse_qs, urlsplit

import orjson

Document = dict[str, Any]

PODS_A_WORKLOAD = 10
PAGE_SIZE = 500
_TIME = "2025-06-01T12:00:00Z"
_POD_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
_NODE_CONDITIONS = ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")


def _uid(rng: random.Random) -> str:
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
    return {"name": name, "uid": _uid(rng), "resourceVersion": version, "creationTimestamp": _TIME, **fields}


def _owner(rng: random.Random, kind: str, name: str) -> list[Document]:
    flags = {"controller": True, "blockOwnerDeletion": True}
    return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": _uid(rng), **flags}]


def _nodes(rng: random.Random, count: int) -> Iterator[Document]:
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


def _pods(rng: random.Random, workloads: int, nodes: int) -> Iterator[Document]:
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": _TIME} for kind in _POD_CONDITIONS]
    for index in range(workloads):
        name, namespace = f"app-{index}-5d8f7", f"team-{index % 200}"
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
            "ownerReferences": _owner(rng, "ReplicaSet", name),
            "managedFields": _managed(controller=spec, kubelet={"conditions": conditions}),
        }
        for replica in range(PODS_A_WORKLOAD):
            states = [_container_status(rng, container) for container in containers]
            yield {
                "metadata": _metadata(rng, f"{name}-{replica}", **shared),
                "spec": spec | {"nodeName": f"node-{rng.randrange(nodes):05}"},
                "status": {"phase": "Running", "conditions": conditions, "containerStatuses": states},
            }


def _controllers(rng: random.Random, workloads: int, revisions: Iterable[str] = ()) -> Iterator[Document]:
    """Deployments or, with `revisions`, their ReplicaSets. Only metadata is asked for."""
    managed = _managed(controller={"containers": [_container(rng, each) for each in ("app", "proxy")]})
    for index in range(workloads):
        name, common = f"app-{index}", {"namespace": f"team-{index % 200}", "managedFields": managed}
        owned = [(f"{name}-{each}", {"ownerReferences": _owner(rng, "Deployment", name)}) for each in revisions]
        for each, owners in owned or [(name, {})]:
            yield {"metadata": _metadata(rng, each, **common, **owners)}


def _pages(items: Iterator[Document]) -> list[bytes]:
    pages: list[bytes] = []
    while True:
        page = list(islice(items, PAGE_SIZE))
        token = str(len(pages) + 1) if len(page) == PAGE_SIZE else ""
        pages.append(_encode({"metadata": {"continue": token}, "items": page}))
        if not token:
            return pages


def _encode(document: Document) -> bytes:
    return gzip.compress(orjson.dumps(document), compresslevel=1)


def serve(nodes: int, pods: int) -> None:
    rng, workloads = random.Random(1), pods // PODS_A_WORKLOAD
    version = {"version": "v1", "resources": [{"resource": "pods", "responseKind": {"kind": "Pod"}}]}
    replies = {
        "/version": [_encode({"gitVersion": "v1.34.0"})],
        "/api": [_encode({"kind": "APIGroupDiscoveryList", "items": [{"versions": [version]}]})],
        "/apis": [_encode({"kind": "APIGroupDiscoveryList", "items": []})],
        "/api/v1/namespaces/kube-system": [_encode({"metadata": {"uid": _uid(rng)}})],
        "/api/v1/nodes": _pages(_nodes(rng, nodes)),
        "/api/v1/pods": _pages(_pods(rng, workloads, nodes)),
        "/apis/apps/v1/replicasets": _pages(_controllers(rng, workloads, ("5d8f7", "6c9b4", "7f4d5"))),
        "/apis/apps/v1/deployments": _pages(_controllers(rng, workloads)),
    }
    empty = _pages(iter(()))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            body = replies.get(url.path, empty)[int(parse_qs(url.query).get("continue", ["0"])[0])]
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # A gzip stream ends with the size of its content.
    print(server.server_port, sum(int.from_bytes(page[-4:], "little") for page in replies["/api/v1/pods"]), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
