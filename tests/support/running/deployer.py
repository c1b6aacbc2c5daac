"""A stand-in for Argo CD: an ApplicationSet for each binding, with automated sync and pruning.

Like Argo CD it trusts the route completely. An error touches nothing, and a cluster missing from a reply is pruned.
"""

import copy
import functools
import posixpath
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx

from tests.support.kube import Document, RefusedError, location
from tests.support.running.background import Repeating
from tests.support.running.member import RunningMember
from tests.support.running.pods import qualified

Render = Callable[[Document, Document], Document]

_POLL_SECONDS = 0.5


def with_replicas(manifest: Document, target: Document) -> Document:
    """What the patches in config/consumers do, with their `$maxReplicas` set to the autoscaler's own.

    The examples name what they patch. Here its kind tells, so deploy one workload of a kind from each binding.
    """
    has_a_count = "replicas" in target and "replicasPath" in target
    if has_a_count and manifest["kind"] == target["kind"]:
        counted = _with_added(manifest, target["replicasPath"], target["replicas"])
        if "completions" not in target:
            return counted
        return _with_added(counted, f"{posixpath.dirname(target['replicasPath'])}/completions", target["completions"])
    if "minReplicas" in target and manifest["kind"] == "HorizontalPodAutoscaler":
        return _with_added(manifest, "/spec/minReplicas", min(manifest["spec"]["maxReplicas"], target["minReplicas"]))
    return manifest


def ignoring_min_replicas(manifest: Document, target: Document) -> Document:
    """A `render` for a consumer that deploys the autoscaler as it is written."""
    return with_replicas(manifest, {name: value for name, value in target.items() if name != "minReplicas"})


def _with_added(document: Document, pointer: str, value: int) -> Document:
    """A copy after a JSON patch's `add`."""
    patched = copy.deepcopy(document)
    *parents, last = pointer.removeprefix("/").split("/")
    place = patched
    for step in parents:
        place = place[int(step) if isinstance(place, list) else step]
    place[last] = value
    return patched


@dataclass
class _ApplicationSet:
    manifests: tuple[Document, ...]
    render: Render
    targets: dict[str, Document] = field(default_factory=dict)  # The last good reply, by cluster.


class Deployer:
    """`url` is the daemon's, and may be changed. `clusters` has the members by the names that they were joined under.

    `errors` has the current failure of each binding's poll, and of each object's sync under `cluster:path`.
    """

    def __init__(self, url: str, clusters: Mapping[str, RunningMember], token: str | None = None) -> None:
        self.url = url
        self.errors: dict[str, str] = {}
        self._clusters = clusters
        headers = {"User-Agent": "argocd-applicationset"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._client = httpx.Client(headers=headers, timeout=30, trust_env=False)
        self._sets: dict[str, _ApplicationSet] = {}
        self._applied: dict[str, dict[str, Document]] = {name: {} for name in clusters}
        self._polling = threading.RLock()
        self._syncing = {name: threading.Lock() for name in clusters}
        # Each member has its own thread, so that one that hangs holds up no other.
        self._threads = [Repeating(functools.partial(self._sync, name), every=0.1) for name in clusters]
        self._threads.append(Repeating(self._poll_all, every=_POLL_SECONDS))

    def add(self, binding: str, *manifests: Document, render: Render = with_replicas) -> None:
        """Deploy the manifests wherever the binding says. Adding it again replaces them, as a commit to Git would.

        A ClusterResourceBinding is written `/name`. `render` adapts a manifest to one entry of the route's reply.
        """
        name = qualified(binding)
        with self._polling:
            targets = self._sets[name].targets if name in self._sets else {}
            self._sets = self._sets | {name: _ApplicationSet(manifests, render, targets)}

    def remove(self, binding: str) -> None:
        """Delete the ApplicationSet, which prunes all that it deployed."""
        with self._polling:
            self._sets = {name: each for name, each in self._sets.items() if name != qualified(binding)}

    def sync_now(self) -> None:
        """Poll, apply and prune once before returning, for a test that must know that the deployer has had its turn."""
        self._poll_all()
        for name in self._clusters:
            self._sync(name)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Do not poll for a while, like an Argo CD with a long period."""
        with self._polling:
            yield

    def close(self) -> None:
        for thread in self._threads:
            thread.stop()
        self._client.close()
        for thread in self._threads:
            thread.check()

    def _poll_all(self) -> None:
        with self._polling:
            for binding, application_set in self._sets.items():
                try:
                    application_set.targets = self._poll(binding)
                except (RefusedError, httpx.TransportError, ValueError) as error:
                    self.errors[binding] = str(error)
                else:
                    self.errors.pop(binding, None)

    def _poll(self, binding: str) -> dict[str, Document]:
        namespace, name = binding.split("/")
        asked = {"applicationSetName": name, "input": {"parameters": {"namespace": namespace, "binding": name}}}
        reply = self._client.post(f"{self.url}/api/v1/getparams.execute", json=asked)
        if not reply.is_success:
            raise RefusedError(reply)
        # Argo CD reads a success with no body, or without these keys, as an empty list.
        body = reply.json() if reply.content else {}
        return {target["cluster"]: target for target in body.get("output", {}).get("parameters") or ()}

    def _sync(self, cluster: str) -> None:
        with self._syncing[cluster]:
            wanted, applied = self._wanted(cluster), self._applied[cluster]
            for path, manifest in wanted.items():
                if applied.get(path) != manifest:
                    with self._noting_errors(f"{cluster}:{path}"):
                        self._apply(cluster, manifest)
            for path in applied.keys() - wanted.keys():
                with self._noting_errors(f"{cluster}:{path}"):
                    self._clusters[cluster].request("DELETE", path, {"propagationPolicy": "Foreground"}, allow=(404,))
                    del applied[path]

    def _wanted(self, cluster: str) -> dict[str, Document]:
        wanted = {}
        for application_set in self._sets.values():
            target = application_set.targets.get(cluster)
            if target:
                for manifest in application_set.manifests:
                    wanted[location(manifest)] = application_set.render(manifest, target)
        return wanted

    def _apply(self, cluster: str, manifest: Document) -> None:
        member = self._clusters[cluster]
        if "namespace" in manifest["metadata"]:
            member.create_namespace(manifest["metadata"]["namespace"])
        stored = member.apply(manifest)
        # An earlier prune may still be deleting the object. Then it has to be applied again once it has gone.
        if "deletionTimestamp" not in stored["metadata"]:
            self._applied[cluster][location(manifest)] = manifest

    @contextmanager
    def _noting_errors(self, subject: str) -> Iterator[None]:
        """A failed sync is tried again, and does not stop the others."""
        try:
            yield
        except (RefusedError, httpx.TransportError) as error:
            self.errors[subject] = str(error)
        else:
            self.errors.pop(subject, None)
