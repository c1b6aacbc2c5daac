"""Other teams' pods, which make a member's replies as large as a real cluster's: gzipped, chunked and paged.

The crowd runs on nodes of its own and fills their CPU, memory and pod slots exactly, so it offers no room to a test.
"""

from tests.support import objects
from tests.support.kube import Document

NAMESPACE = "crowd"
PODS_PER_NODE = 100
_PODS_PER_DEPLOYMENT = 25

# What the pods of every node rely on. The priority keeps a test's pods from preempting them.
SHARED = [
    {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "crowd"}, "value": 10**9},
    objects.config_map("settings", namespace=NAMESPACE),
    objects.secret("database", namespace=NAMESPACE),
]


def node_with_deployments(index: int) -> list[Document]:
    """One node, then the Deployments that fill it."""
    name = f"crowd-{index}"
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    node = objects.node(name, 10, memory="12800Mi", labels=labels, offers={"pods": str(PODS_PER_NODE)})
    services = range(PODS_PER_NODE // _PODS_PER_DEPLOYMENT)
    return [node, *(_deployment(f"service-{index}-{number}", name) for number in services)]


def _deployment(name: str, node: str) -> Document:
    """Each pod asks for 100m of CPU and 128Mi, between an application and a proxy."""
    probe = {"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 10}
    application = {
        "name": "app",
        "image": f"registry.example.com/{name}:1.8.2",
        "args": ["--listen=:8080", "--config=/etc/app/settings.yaml"],
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [
            {"name": "SERVICE_NAME", "value": name},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "database", "key": "password"}}},
        ],
        "resources": {"requests": {"cpu": "80m", "memory": "96Mi"}, "limits": {"memory": "256Mi"}},
        "volumeMounts": [{"name": "settings", "mountPath": "/etc/app"}],
        "readinessProbe": probe,
        "livenessProbe": probe,
    }
    proxy = {
        "name": "proxy",
        "image": "registry.example.com/proxy:2.4.0",
        "resources": {"requests": {"cpu": "20m", "memory": "32Mi"}},
    }
    deployment = objects.workload(
        "Deployment",
        name,
        _PODS_PER_DEPLOYMENT,
        namespace=NAMESPACE,
        nodeName=node,
        priorityClassName="crowd",
        containers=[application, proxy],
        volumes=[{"name": "settings", "configMap": {"name": "settings"}}],
    )
    metadata = deployment["spec"]["template"]["metadata"]
    metadata["labels"] |= {"app.kubernetes.io/name": name, "app.kubernetes.io/version": "1.8.2"}
    metadata["annotations"] = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"}
    return deployment
