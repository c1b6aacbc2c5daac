"""Every plugin that a profile can name: the built-in ones, and those that other packages install."""

import difflib
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import ValidationError

from placement.engine.framework.interfaces import PLUGIN_FAULTS, Filter, Limiter, Pinner, Plugin, Scorer
from placement.engine.plugins.api_enablement import APIEnablement
from placement.engine.plugins.cluster_affinity import ClusterAffinity
from placement.engine.plugins.cluster_eviction import ClusterEviction, OwnEvictions
from placement.engine.plugins.cluster_fits_resources import ClusterFitsResources
from placement.engine.plugins.cluster_locality import ClusterLocality
from placement.engine.plugins.cluster_preferences import ClusterPreferences
from placement.engine.plugins.dependency_enablement import DependencyEnablement
from placement.engine.plugins.replica_limits import ReplicaLimits
from placement.engine.plugins.spread_constraint import SpreadConstraint
from placement.engine.plugins.taint_toleration import OutOfService, TaintToleration
from placement.engine.plugins.volume_binding import VolumeBinding
from placement.engine.plugins.workload_affinity import WorkloadAffinity
from placement.engine.plugins.workload_anti_affinity import WorkloadAntiAffinity
from placement.model.binding import BindingSpec
from placement.model.binding_parts import WorkloadAffinityGroups
from placement.model.errors import InputError, Problem
from placement.model.objects import format_path

ENTRY_POINT = "placement.plugins"

BUILT_IN: dict[str, type[Plugin]] = {
    plugin.__name__: plugin
    for plugin in (
        APIEnablement,
        DependencyEnablement,
        TaintToleration,
        ClusterAffinity,
        SpreadConstraint,
        ClusterEviction,
        WorkloadAffinity,
        WorkloadAntiAffinity,
        VolumeBinding,
        ClusterFitsResources,
        ReplicaLimits,
        ClusterLocality,
        ClusterPreferences,
    )
}
"""In the order in which they run, and in which their reasons are listed."""

WHEN_DISABLED: dict[str, type[Plugin]] = {"ClusterEviction": OwnEvictions, "TaintToleration": OutOfService}
"""The part of a plugin that stays when a profile disables it, because cordons, drains and failover depend on it."""


class BindingField(NamedTuple):
    """A field of a binding that has no effect without a certain plugin."""

    name: str
    value: Callable[[BindingSpec], object]


def _groups(spec: BindingSpec) -> WorkloadAffinityGroups:
    return spec.workload_affinity_groups or WorkloadAffinityGroups()


APPLIED_BY: dict[str, tuple[BindingField, ...]] = {
    "ClusterAffinity": (
        BindingField("clusterAffinity", lambda spec: spec.rules.cluster_affinity),
        BindingField("clusterAffinities", lambda spec: spec.rules.cluster_affinities),
    ),
    "WorkloadAffinity": (BindingField("affinityGroup", lambda spec: _groups(spec).affinity_group),),
    "WorkloadAntiAffinity": (BindingField("antiAffinityGroup", lambda spec: _groups(spec).anti_affinity_group),),
    "VolumeBinding": (
        BindingField("volumeClaims", lambda spec: spec.extensions.volume_claims),
        BindingField("holdsData", lambda spec: spec.extensions.holds_data),
    ),
    "ReplicaLimits": (BindingField("replicaLimits", lambda spec: spec.extensions.replica_limits),),
    "ClusterPreferences": (BindingField("clusterPreferences", lambda spec: spec.extensions.cluster_preferences),),
}
"""By plugin. A binding that sets one of these is told so when its profile disables that plugin."""


def plugin_class(name: str, setting: str) -> type[Plugin]:
    """The plugin of this name. `setting` is the place in the settings that names it, for errors."""
    return BUILT_IN.get(name) or _installed(name, setting)


def create_plugin(kind: type[Plugin], arguments: dict[str, Any], setting: str) -> Plugin:
    """Check the arguments against the plugin's own type for them, and hand them over."""
    try:
        return kind(kind.arguments_type.model_validate(arguments))
    except ValidationError as error:
        problems = [Problem(each["msg"], format_path((setting, *each["loc"])), "settings") for each in error.errors()]
        raise InputError(problems) from None
    except PLUGIN_FAULTS as error:
        raise InputError([Problem(f"cannot start it: {type(error).__name__}: {error}", setting, "settings")]) from None


def unknown_plugin(name: str, known: list[str], setting: str) -> InputError:
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"known are {', '.join(known)}"
    return InputError([Problem(f"unknown plugin {name!r}; {hint}", setting, "settings")])


def _installed(name: str, setting: str) -> type[Plugin]:
    from importlib.metadata import entry_points  # Slow to import, and most runs name no outside plugin.

    offered = entry_points(group=ENTRY_POINT)
    if name not in offered.names:
        raise unknown_plugin(name, [*BUILT_IN, *offered.names], setting)
    try:
        kind = offered[name].load()
    except PLUGIN_FAULTS as error:
        raise InputError([Problem(f"cannot load it: {type(error).__name__}: {error}", setting, "settings")]) from None
    if isinstance(kind, type) and issubclass(kind, Plugin) and issubclass(kind, (Filter, Limiter, Pinner, Scorer)):
        return kind
    raise InputError([Problem("its entry point is not a Plugin class that has a stage", setting, "settings")])
