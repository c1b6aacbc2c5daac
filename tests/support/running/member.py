"""One member whose pods run: a stock control plane, and a stand-in kubelet."""

import signal
from collections.abc import Sequence
from typing import Any

from tests.support import objects
from tests.support.kube import AT_ONCE, Document, Member, collection, location
from tests.support.programs import Process, eventually
from tests.support.running import crowd
from tests.support.running.background import Repeating
from tests.support.running.kubelet import Kubelet
from tests.support.running.mirror import Mirror
from tests.support.running.pods import Dependency, Pod, qualified

_MARKERS = "markers"
_LASTING_NAMESPACES = {"kube-system", "kube-public", "kube-node-lease", "placement-system", _MARKERS, crowd.NAMESPACE}
_NOT_READY = "node.kubernetes.io/not-ready"

# What `reset` deletes in a test's namespaces even if a controller or kubectl made it. Owners come first.
_SWEPT = {
    "/apis/batch/v1": ("cronjobs", "jobs"),
    "/apis/apps/v1": ("deployments", "statefulsets", "daemonsets", "replicasets", "controllerrevisions"),
    "/api/v1": ("pods", "persistentvolumeclaims", "resourcequotas", "limitranges", "secrets"),
}


class RunningMember(Member):
    """Whatever `create` or `apply` made lasts until the next test takes the member."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._admission_flags = []
        self._components: list[Process] = []
        self._mirrors: dict[str, Mirror] = {}
        self._crowd_nodes = 0
        self.kubelet: Kubelet | None = None

    def pods(self, workload: str) -> list[Pod]:
        """The workload's pods in any state, as last seen by watch."""
        name = qualified(workload)
        return [pod for pod in self.mirror("Pod").current() if pod.workload == name]

    def ready(self, workload: str) -> int:
        return sum(pod.ready for pod in self.pods(workload))

    def bound(self, workload: str) -> int:
        """How many of its pods kube-scheduler has given a node."""
        return sum(pod.node is not None and not pod.terminating for pod in self.pods(workload))

    def exists(self, document: Document) -> bool:
        return self.request("GET", location(document), allow=(404,))["kind"] != "Status"

    def mirror(self, kind: str) -> Mirror:
        """The local copy of its objects of the kind Pod, ConfigMap, Secret or Service."""
        return self._mirrors[kind]

    def catch_up(self) -> None:
        """Wait until the mirrors show every earlier write. While the API server is down, nothing can change."""
        if self.process.running and not self.process.frozen:
            for mirror in self._mirrors.values():
                mirror.catch_up()

    def create_namespace(self, name: str) -> None:
        """Also wait for the service account and the ConfigMap that every pod is given."""
        super().create_namespace(name)
        for path in ("serviceaccounts/default", "configmaps/kube-root-ca.crt"):
            self._wait_for(f"/api/v1/namespaces/{name}/{path}")

    def create(self, document: Document) -> Document:
        """Also wait until the controllers have made a Ready node schedulable, or have counted a quota's use."""
        if document["kind"] == "ResourceQuota":
            super().create({key: value for key, value in document.items() if key != "status"})
            return eventually(lambda: self._counted_quota(document), every=0.02)
        created = super().create(document)
        if document["kind"] == "Node":
            return eventually(lambda: self._registered_node(document), every=0.02)
        return created

    def use_admission(self, plugins: Sequence[str]) -> None:
        """From the next `start` on, run these admission plugins besides the stock ones."""
        flags = [f"--enable-admission-plugins={name}" for name in sorted(plugins)]
        if flags != self._admission_flags:
            self._admission_flags = flags
            self.stop()

    def start(self) -> None:
        super().start()
        if not self._components:
            # The stand-in kubelet sends no heartbeats, so a node stays as Ready as a test says that it is.
            manager = self._start_component("kube-controller-manager", "--node-monitor-grace-period=24h")
            self._components = [manager, self._start_component("kube-scheduler")]
            self._wait_for_controllers()
        if not self.kubelet:
            self._start_kubelet()

    def stop(self) -> None:
        """Take the control plane down. As in a real outage of that kind, its pods keep running."""
        for component in self._components:
            component.stop(signal.SIGKILL)
        self._components = []
        super().stop()

    def reset(self) -> None:
        """Running again, with nothing left of earlier tests but the crowd."""
        super().reset()
        self.kubelet.reset()
        listed = self.request("GET", "/api/v1/namespaces")["items"]
        namespaces = {each["metadata"]["name"] for each in listed} - _LASTING_NAMESPACES
        for namespace in namespaces - {"default"}:
            self.request("DELETE", f"/api/v1/namespaces/{namespace}")
        eventually(lambda: self._sweep(namespaces))
        for namespace in namespaces - {"default"}:
            self._finalize(namespace)

    def set_crowd(self, pods: int) -> None:
        """Grow or shrink the crowd to this many Ready pods, in whole hundreds."""
        nodes, rest = divmod(pods, crowd.PODS_PER_NODE)
        assert not rest, f"the crowd comes in nodes of {crowd.PODS_PER_NODE} pods"
        if nodes > self._crowd_nodes:
            self._create_lasting(*crowd.SHARED)
        for index in range(self._crowd_nodes, nodes):
            self._create_lasting(*crowd.node_with_deployments(index))
        for index in range(nodes, self._crowd_nodes):
            for document in reversed(crowd.node_with_deployments(index)):
                self.delete(document)
        self._crowd_nodes = nodes

        def crowd_is_complete() -> bool:
            present = [pod for pod in self.mirror("Pod").current() if pod.namespace == crowd.NAMESPACE]
            return len(present) == pods and all(pod.ready for pod in present)

        eventually(crowd_is_complete, seconds=120 + pods / 2)

    def check(self) -> None:
        """Fail if a part of this member has broken, which would make a test's result meaningless."""
        for thread in self._threads():
            thread.check()
        for component in self._components:
            assert component.running, f"{component.log.stem} has exited:\n{component.output()[-3000:]}"

    def close(self) -> None:
        self.stop()  # This ends the watches, which the threads are blocked on.
        for thread in self._threads():
            thread.stop()
        super().close()

    def _threads(self) -> list[Repeating]:
        return [part.thread for part in (self.kubelet, *self._mirrors.values()) if part]

    def _wait_for(self, path: str) -> None:
        eventually(lambda: self.request("GET", path), seconds=180, every=0.02)

    def _wait_for_controllers(self) -> None:
        """They are at work once they put back something that is deleted."""
        published = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"
        self.request("DELETE", published, allow=(404,))
        self.create_namespace("default")

    def _start_kubelet(self) -> None:
        # A finished pod that never had a node counts for nothing, to Kubernetes and to the collector.
        pod = objects.pod("marker", namespace=_MARKERS, schedulerName="none")
        config_map = objects.config_map("marker", namespace=_MARKERS)
        secret = objects.secret("marker", namespace=_MARKERS)
        service = objects.service("marker", namespace=_MARKERS)
        self._create_lasting(pod, config_map, secret, service)
        self.set_status(pod, {"phase": "Succeeded"})
        self._mirrors = {
            "Pod": Mirror(self, pod, Pod.read),
            "ConfigMap": Mirror(self, config_map, lambda document: _dependency("ConfigMap", document)),
            "Secret": Mirror(self, secret, lambda document: _dependency("Secret", document)),
            "Service": Mirror(self, service, lambda document: _dependency("Service", document)),
        }
        self.kubelet = Kubelet(self, self.mirror("Pod"))

    def _create_lasting(self, *documents: Document) -> None:
        """Create what `reset` is to leave alone."""
        for document in documents:
            if "namespace" in document["metadata"]:
                self.create_namespace(document["metadata"]["namespace"])
            self.request("POST", collection(document), document, allow=(409,))
            if document["kind"] == "Node":
                eventually(lambda node=document: self._registered_node(node), every=0.02)

    def _registered_node(self, document: Document) -> Document:
        """Admission taints every new node as not ready. A controller takes that off again if the node is Ready."""
        node = self.request("GET", location(document))
        conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", ())}
        taints = {taint["key"] for taint in node["spec"].get("taints", ())}
        assert conditions.get("Ready") != "True" or _NOT_READY not in taints
        return node

    def _counted_quota(self, document: Document) -> Document:
        quota = self.request("GET", location(document))
        assert "hard" in quota["status"]
        return quota

    def _sweep(self, namespaces: set[str]) -> bool:
        """Delete what these namespaces hold, and say whether they were empty already.

        A controller can make one more pod for an owner that has just gone, so one pass is not enough.
        """
        was_empty = True
        for namespace in namespaces:
            for root, plurals in _SWEPT.items():
                for plural in plurals:
                    deleted = self.request("DELETE", f"{root}/namespaces/{namespace}/{plural}", AT_ONCE)
                    if deleted.get("items"):
                        was_empty = False
        self.mirror("Pod").catch_up()
        return was_empty and not any(pod.namespace in namespaces for pod in self.mirror("Pod").current())

    def _finalize(self, namespace: str) -> None:
        """Finish deleting a swept namespace now. The namespace controller would wait five seconds first."""
        path = f"/api/v1/namespaces/{namespace}"
        for plural in ("configmaps", "serviceaccounts", "events"):
            self.request("DELETE", f"{path}/{plural}")
        self.request("PUT", f"{path}/finalize", {"metadata": {"name": namespace}, "spec": {}}, allow=(404, 409))
        eventually(lambda: self.request("GET", path, allow=(404,))["kind"] == "Status", every=0.02)


def _dependency(kind: str, document: Document) -> Dependency:
    return Dependency(kind, document["metadata"]["namespace"], document["metadata"]["name"])
