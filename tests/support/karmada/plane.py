"""One test's part of a Karmada API: a namespace, and clusters that only its own bindings select."""

import json
import secrets
from datetime import UTC, datetime

import yaml

from tests.builders import EQUAL
from tests.support.karmada.servers import USER
from tests.support.kube import location, write_kubeconfig
from tests.support.programs import ROOT, eventually

APPLIED = "policy.karmada.io/applied-placement"
POLICY_ID = "propagationpolicy.karmada.io/permanent-id"
WORK_API = "work.karmada.io/v1alpha2"

_APIS = {
    "apps/v1": {"deployments": "Deployment", "statefulsets": "StatefulSet"},
    "batch/v1": {"jobs": "Job"},
    "v1": {"configmaps": "ConfigMap"},
    "rbac.authorization.k8s.io/v1": {"clusterroles": "ClusterRole"},
    "example.com/v1": {"widgets": "Widget"},
}
_API_OF = {kind: api for api, kinds in _APIS.items() for kind in kinds.values()}


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def rbac(name):
    return list(yaml.safe_load_all((ROOT / "config" / "karmada" / f"{name}-rbac.yaml").read_text()))


class Plane:
    """Bindings are named without their namespace. `kubeconfig` has the rights of config/karmada."""

    def __init__(self, server, folder):
        self.server, self.namespace = server, f"test-{secrets.token_hex(4)}"
        server.reset()
        server.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        namespace, account, *reader = rbac("reader")
        server.request("POST", "/api/v1/namespaces", namespace, allow=(409,))
        server.request("POST", "/api/v1/namespaces/placement-system/serviceaccounts", account, allow=(409,))
        for document in (*reader, *rbac("scheduler")):
            server.apply(document)
        self.token = server.request("POST", f"{location(account)}/token", {"spec": {}})["status"]["token"]
        context = server.cluster_entry, {"token": self.token}
        self.kubeconfig = write_kubeconfig(folder / "karmada.kubeconfig", {"karmada": context})
        eventually(lambda: self._may("patch") and self._may("list"))
        self._audited_from = server.audit_log.stat().st_size if server.audit_log else 0

    def take_write_rights(self):
        self.server.delete(rbac("scheduler")[-1])
        eventually(lambda: not self._may("patch"))

    def grant_write_rights(self):
        self.server.apply(rbac("scheduler")[-1])

    def requests(self):
        """The verb, the resource and the answer of each request of the daemon's so far, by the audit log."""
        with self.server.audit_log.open() as log:
            log.seek(self._audited_from)
            events = [json.loads(line) for line in log if line.endswith("\n")]
        ours = [each for each in events if each["user"].get("username") == USER and "responseStatus" in each]
        return [(each["verb"], _resource(each.get("objectRef", {})), each["responseStatus"]["code"]) for each in ours]

    def cluster(self, name, cpu=100, used=0, labels=None, **spec):
        """In pull mode, so that no controller looks for its API server."""
        metadata = {"name": name, "labels": {"test": self.namespace, **(labels or {})}}
        document = self._cluster(name) | {"metadata": metadata, "spec": {"syncMode": "Pull", **spec}}
        ready = {
            "type": "Ready",
            "status": "True",
            "reason": "ClusterReady",
            "message": "",
            "lastTransitionTime": now(),
        }
        apis = [
            {"groupVersion": api, "resources": [{"name": plural, "kind": kind} for plural, kind in kinds.items()]}
            for api, kinds in _APIS.items()
        ]
        status = {"conditions": [ready], "apiEnablements": apis, "resourceSummary": _summary(cpu, used)}
        eventually(lambda: self.server.create(document | {"status": status}))  # One of its name may still be going.

    def clusters(self, *names, **fields):
        for name in names:
            self.cluster(name, **fields)

    def measure(self, name, cpu=100, used=0, pending=0):
        self.server.set_status(self._cluster(name), {"resourceSummary": _summary(cpu, used, pending)})

    def take_down(self, name):
        down = {"type": "Ready", "status": "False", "reason": "ClusterNotReachable", "message": ""}
        self.server.set_status(self._cluster(name), {"conditions": [down | {"lastTransitionTime": now()}]})

    def edit_cluster(self, name, **changes):
        self.server.request("PATCH", location(self._cluster(name)), changes)

    def delete_cluster(self, name):
        self.server.delete(self._cluster(name))

    def policy(self, name, extensions):
        """Create it or set its extensions. Returns the labels and annotations of a binding that it claims."""
        labels, annotations = {POLICY_ID: secrets.token_hex(8)}, {"placement/extensions": extensions}
        metadata = {"name": name, "namespace": self.namespace, "labels": labels, "annotations": annotations}
        spec = {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}]}
        policy = {"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": metadata}
        stored = self.server.request(
            "PATCH", location(policy), {"metadata": {"annotations": annotations}}, allow=(404,)
        )
        if stored["kind"] == "Status":
            stored = self.server.create(policy | {"spec": spec})
        claim = {"propagationpolicy.karmada.io/name": name, "propagationpolicy.karmada.io/namespace": self.namespace}
        return {"labels": {POLICY_ID: stored["metadata"]["labels"][POLICY_ID]}, "annotations": claim}

    def placement(self, strategy=EQUAL, only=(), **fields):
        affinity = {"labelSelector": {"matchLabels": {"test": self.namespace}}}
        return {
            "clusterAffinity": affinity | ({"clusterNames": only} if only else {}),
            "replicaScheduling": strategy,
        } | fields

    def binding(self, name, replicas=None, cpu=1, *, kind="Deployment", on=None, metadata=None, **spec):
        """With `on`, it is as Karmada's own scheduler leaves it."""
        resource = {"apiVersion": _API_OF[kind], "kind": kind, "name": name, "namespace": self.namespace}
        spec = {"resource": resource, "schedulerName": "placement", "placement": self.placement(), **spec}
        if replicas is not None:
            spec |= {"replicas": replicas, "replicaRequirements": {"resourceRequest": {"cpu": str(cpu)}}}
        document = self._binding(name)
        document["metadata"] |= {"labels": {POLICY_ID: "claimed"}, "annotations": {}} | (metadata or {})
        document["spec"] = {field: value for field, value in spec.items() if value is not None}
        if on is not None:
            document["spec"]["clusters"] = _entries(on)
            document["metadata"]["annotations"] = {
                APPLIED: json.dumps(spec["placement"]),
                **document["metadata"]["annotations"],
            }
            message = "Binding has been scheduled successfully."
            scheduled = {"type": "Scheduled", "status": "True", "reason": "Success", "message": message}
            document["status"] = {
                "conditions": [scheduled | {"lastTransitionTime": now()}],
                "lastScheduledTime": now(),
                "schedulerObservedGeneration": 1,
            }
        return self.server.create(document)

    def running(self, name, targets, **fields):
        """A binding as Karmada's own scheduler leaves it, with all its replicas Ready."""
        self.binding(name, sum(targets.values()), on=targets, **fields)
        self.report(name, **targets)

    def evict(self, name, cluster):
        """What Karmada's taint manager does."""
        targets = self.targets(name)
        task = {"fromCluster": cluster, "replicas": targets.pop(cluster), "creationTimestamp": now()}
        task |= {"reason": "TaintUntolerated", "producer": "TaintManager"}
        self.edit(name, clusters=_entries(targets), gracefulEvictionTasks=[task])

    def path(self, name):
        return location(self._binding(name))

    def get(self, name):
        return self.server.request("GET", self.path(name))

    def edit(self, name, **spec):
        return self.server.request("PATCH", self.path(name), {"spec": spec})

    def delete(self, name):
        self.server.delete(self._binding(name))

    def report(self, name, **ready):
        """Say how many replicas are Ready on each cluster. A pair also says how many pods there are."""
        reports = []
        for cluster, count in ready.items():
            count, pods = count if isinstance(count, tuple) else (count, count)
            health = "Healthy" if count == pods else "Unhealthy"
            status = {"replicas": pods, "readyReplicas": count}
            reports.append({"clusterName": cluster, "applied": True, "health": health, "status": status})
        self.set_status(name, aggregatedStatus=reports)

    def set_status(self, name, **status):
        self.server.set_status(self._binding(name), status)

    def targets(self, name):
        return {each["name"]: each.get("replicas", 0) for each in self.get(name)["spec"].get("clusters", ())}

    def scheduled(self, name):
        conditions = self.get(name).get("status", {}).get("conditions", ())
        return next((each for each in conditions if each["type"] == "Scheduled"), {})

    def is_acknowledged(self, name):
        binding = self.get(name)
        return binding.get("status", {}).get("schedulerObservedGeneration") == binding["metadata"]["generation"]

    def wait_for(self, name, **targets):
        """Until it has these targets, and says that they follow its present spec."""

        def has_them():
            assert self.targets(name) == targets
            return self.is_acknowledged(name)

        eventually(has_them, seconds=30)

    def events(self):
        found = self.server.request("GET", f"/api/v1/namespaces/{self.namespace}/events")["items"]
        return [each for each in found if each.get("source", {}).get("component") == "placement"]

    def _cluster(self, name):
        return {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name}}

    def _binding(self, name):
        return {
            "apiVersion": WORK_API,
            "kind": "ResourceBinding",
            "metadata": {"name": name, "namespace": self.namespace},
        }

    def _may(self, verb):
        attributes = {"group": "work.karmada.io", "resource": "resourcebindings", "verb": verb}
        review = {"spec": {"user": USER, "resourceAttributes": attributes}}
        return self.server.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
            "allowed"
        ]


def _entries(targets):
    return [{"name": name, **({"replicas": count} if count else {})} for name, count in targets.items()]


def _summary(cpu, used, pending=0):
    return {
        "allocatable": {"cpu": str(cpu), "pods": "1000"},
        "allocated": {"cpu": str(used), "pods": str(used)},
        "allocating": {"cpu": str(pending), "pods": str(pending)},
    }


def _resource(reference):
    return "/".join(filter(None, (reference.get("resource"), reference.get("subresource"))))
