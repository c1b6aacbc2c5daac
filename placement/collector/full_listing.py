"""Lists every kind of a member once, in an order that keeps the figures consistent with each other."""

from dataclasses import dataclass, field

from placement.collector.fold import Fold
from placement.collector.kinds import RULE_KINDS, STORAGE_KINDS, AnyKind, spoils_figures
from placement.collector.nodes import NODE_KIND
from placement.collector.pods import POD_KIND
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline
from placement.kube.events import Changes
from placement.kube.faults import ReadError
from placement.kube.lists import ListPosition, list_kind


@dataclass(frozen=True, slots=True)
class FullListing:
    """The figures, and for each kind that was asked for, where its list stood or why it failed."""

    fold: Fold = field(default_factory=Fold)
    starts: dict[AnyKind, ListPosition | ReadError] = field(default_factory=dict)


def list_member(connection: Connection, deadline: Deadline) -> FullListing:
    """Raises ReadError unless every node and every pod was read."""
    found = FullListing()

    def read(kind: AnyKind, within: Deadline) -> None:
        try:
            listed = list_kind(connection, kind, within)
        except ReadError as error:
            if spoils_figures(kind, error):
                raise
            found.starts[kind] = error
            found.fold.set_fault(kind, error)
        else:
            found.starts[kind] = listed.position
            found.fold.apply(kind, Changes({**listed.items}, whole=True))

    def unread_owners() -> list[AnyKind]:
        return [kind for kind in found.fold.owner_kinds() if kind not in found.starts]

    read(NODE_KIND, deadline)
    read(POD_KIND, deadline)
    while unread_owners():
        read(unread_owners()[0], deadline)

    # These follow the pods, so that a pod which ends a reservation is already in their figures.
    for kind in RULE_KINDS:
        read(kind, deadline.share(0.25))
    for kind in STORAGE_KINDS:
        read(kind, deadline)
    return found
