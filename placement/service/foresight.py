"""The warnings that `apply` would give, for the commands that store nothing."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.errors import Problem
from placement.model.kinds import label
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.targets import BindingState
from placement.service.admission import (
    admit_binding,
    admit_cluster,
    lost_to_manifest,
    of_unregistered_assignments,
    of_unregistered_targets,
    without_effect,
)
from placement.service.partial_files import PartialFiles


def warnings_on_files(objects: Sequence[Object]) -> list[Problem]:
    """As on an empty database."""
    return foreseen_warnings(objects, {}, {})


def foreseen_warnings(
    objects: Sequence[Object], bindings: Mapping[Key, Binding], clusters: Mapping[str, Cluster]
) -> list[Problem]:
    """As on a database that holds this fleet and, of the objects' keys, these bindings."""
    now, problems = datetime.now(UTC), []
    fleet = {*clusters, *(each.name for each in objects if isinstance(each, Cluster))}
    unregistered = _unregistered_targets(objects, fleet)
    # The stored dependencies bear on what is kept of a binding, and on no warning.
    files = PartialFiles([each for each in objects if isinstance(each, Binding)], lambda _parent: ())
    for each in objects:
        if isinstance(each, Cluster):
            old = clusters.get(each.name)
            warnings = admit_cluster(old, each, now).warnings + lost_to_manifest(old, each)
        elif not isinstance(each, Binding):
            warnings = without_effect(each) + of_unregistered_assignments(each, fleet)
        elif each.key in bindings:
            old_binding = bindings[each.key]
            completed = files.completed(BindingState(old_binding), each)
            warnings = admit_binding(old_binding, completed.binding, now).warnings + completed.warnings
        else:
            warnings = without_effect(each) + of_unregistered_targets(each, unregistered)
        problems += [Problem(warning, place=label(each)) for warning in warnings]
    return problems


def _unregistered_targets(objects: Sequence[Object], fleet: set[str]) -> set[str]:
    """None where there is no cluster at all, as for `render`: the fleet is then not known."""
    targets = {target.name for each in objects if isinstance(each, Binding) for target in each.spec.clusters}
    return targets - fleet if fleet else set()
