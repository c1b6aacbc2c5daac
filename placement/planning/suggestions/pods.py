"""Remedies that change the workload's pods: the nodes and storage that they ask for, their size, and their number."""

from collections.abc import Iterator, Sequence
from functools import partial

from placement.model.base import Document
from placement.model.binding_parts import NodeClaim
from placement.model.inventory import Inventory, Node
from placement.model.quantity import CPU, amount, quantity
from placement.model.reports import SuggestedChange
from placement.model.taints import Taint, repels
from placement.planning.suggestions.remedies import MOST_OF_A_KIND, Case, Remedy, Severity, edited
from placement.planning.suggestions.rules import toleration_of
from placement.planning.suggestions.selection import spelt_like

_MOST_CLUSTERS = 10
"""Whose nodes and storage classes are looked at."""
_NOT_TO_BE_TOLERATED = ("node.kubernetes.io/", "node-role.kubernetes.io/")
"""These begin the taints of a node that is unwell, or that runs the control plane."""
_STEPS = {CPU: 10, "memory": 2**20}
"""The requests that may be lowered, and by how many units at a time."""


def remedies(case: Case) -> Iterator[Remedy]:
    if not case.spec.replica_count:
        return
    inventories = [case.fleet.inventories[slot] for slot in case.roomiest(case.selected)[:_MOST_CLUSTERS]]
    nodes = [node for each in inventories for node in each.nodes if node.usable]
    for component, claim in _node_claims(case) if nodes else ():
        yield from _of_node_selector(component, claim, nodes)
        yield from _of_node_taints(component, claim, nodes)
    yield from _of_storage_classes(case, inventories)
    if not case.spec.components:
        yield from _of_count(case)
        yield from _of_requests(case)


def _node_claims(case: Case) -> Iterator[tuple[int | None, NodeClaim]]:
    """Each with the index of its component, or None for that of `replicaRequirements`."""
    if case.spec.replica_requirements:
        yield None, case.spec.replica_requirements.node_claim
    for index, component in enumerate(case.spec.components):
        if component.replica_requirements:
            yield index, component.replica_requirements.node_claim


def _claim_in(spec: Document, component: int | None) -> tuple[Document, str]:
    """A node claim in a spec, and what to call its pods."""
    holder = spec if component is None else spec["components"][component]
    pods = "its pods" if component is None else f"its {holder['name']} pods"
    return holder["replicaRequirements"].setdefault("nodeClaim", {}), pods


def _of_node_selector(component: int | None, claim: NodeClaim, nodes: Sequence[Node]) -> Iterator[Remedy]:
    def select(key: str, value: str | None, spec: Document, _size: int) -> SuggestedChange:
        written, pods = _claim_in(spec, component)
        old = written["nodeSelector"].pop(key)
        if value is None:
            return edited(f"remove {key}={old} from the nodeSelector of {pods}")
        written["nodeSelector"][key] = value
        return edited(f"in the nodeSelector of {pods}, ask for {key}={value} instead of {key}={old}")

    def drop_affinity(spec: Document, _size: int) -> SuggestedChange:
        written, pods = _claim_in(spec, component)
        del written["hardNodeAffinity"]
        return edited(f"remove the required node affinity of {pods}")

    for key, wanted in claim.node_selector.items():
        known = {node.labels[key] for node in nodes if key in node.labels}
        for value in spelt_like(wanted, known) if wanted not in known else ():
            yield Remedy(Severity.CORRECTION, f"node-label {component} {key}={value}", partial(select, key, value))
        yield Remedy(Severity.INSTALLATION, f"any-node {component} {key}", partial(select, key, None))
    if claim.hard_node_affinity:
        yield Remedy(Severity.INSTALLATION, f"any-node {component}", drop_affinity)


def _of_node_taints(component: int | None, claim: NodeClaim, nodes: Sequence[Node]) -> Iterator[Remedy]:
    def tolerate(taint: Taint, spec: Document, _size: int) -> SuggestedChange:
        written, pods = _claim_in(spec, component)
        written.setdefault("tolerations", []).append(toleration_of(taint))
        return edited(f"give {pods} a toleration of the node taint {taint}")

    taints = {str(taint): taint for node in nodes for taint in node.taints}.values()
    tolerable = [each for each in taints if not each.key.startswith(_NOT_TO_BE_TOLERATED)]
    for taint in [each for each in tolerable if repels(each, claim.tolerations)][:MOST_OF_A_KIND]:
        yield Remedy(Severity.WIDER_CHOICE, f"node-taint {component} {taint}", partial(tolerate, taint))


def _of_storage_classes(case: Case, inventories: Sequence[Inventory]) -> Iterator[Remedy]:
    def use(index: int, name: str, spec: Document, _size: int) -> SuggestedChange:
        claim = spec["extensions"]["volumeClaims"][index]
        claim["storageClassName"] = name
        return edited(f"give its claim {claim['name']} the storage class {name}")

    known = {each.name for inventory in inventories if inventory.storage for each in inventory.storage.classes}
    for index, claim in enumerate(case.spec.extensions.volume_claims):
        if claim.storage_class_name not in known:
            alike = spelt_like(claim.storage_class_name, known) if claim.storage_class_name else []
            severity = Severity.CORRECTION if alike else Severity.LOOSER_RULE
            for name in alike or sorted(known)[:MOST_OF_A_KIND]:
                yield Remedy(severity, f"class {index} {name}", partial(use, index, name))


def _of_count(case: Case) -> Iterator[Remedy]:
    """Never to fewer replicas than it has."""
    spec, held = case.spec, case.spec.held.values()

    def lower(written: Document, size: int) -> SuggestedChange:
        written["replicas"] -= size
        return edited(f"lower its replicas from {spec.replica_count} to {written['replicas']}")

    fewest = max(1, sum(held) if spec.divided else max(held, default=0))
    if spec.replica_count > fewest:
        yield Remedy(Severity.SMALLER_WORKLOAD, "replicas", lower, spec.replica_count - fewest)


def _of_requests(case: Case) -> Iterator[Remedy]:
    """Down to half. With several containers it cannot be said whose request should give way."""
    [pod] = case.demand.components
    details = pod.details
    is_one_container = len(details.containers) <= 1 and not (details.init_containers or details.resources)

    def lower(resource: str, step: int, spec: Document, size: int) -> SuggestedChange:
        request = spec["replicaRequirements"]["resourceRequest"]
        old = request[resource]
        request[resource] = quantity(resource, (amount(resource, old) // step - size) * step)
        for described in spec.get("extensions", {}).get("pods", ()):
            for container in described.get("containers", ()):
                container.setdefault("requests", {})[resource] = request[resource]
        return edited(f"lower its request of {resource} from {old} to {request[resource]}")

    for resource, step in _STEPS.items():
        steps_to_half = pod.requirements.request.get(resource, 0) // step // 2
        if steps_to_half and is_one_container and not details.overhead:
            yield Remedy(
                Severity.SMALLER_WORKLOAD, f"request {resource}", partial(lower, resource, step), steps_to_half
            )
