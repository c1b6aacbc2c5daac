"""The plugin registry, and profiles: a named list of plugins with arguments, plus a few options."""

import dataclasses
import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from placement.engine.framework.interfaces import Filter, Limiter, Pinner, Plugin, Scorer
from placement.engine.plugins.api_enablement import APIEnablement
from placement.engine.plugins.cluster_affinity import ClusterAffinity
from placement.engine.plugins.cluster_eviction import ClusterEviction
from placement.engine.plugins.cluster_fits_resources import ClusterFitsResources
from placement.engine.plugins.cluster_locality import ClusterLocality
from placement.engine.plugins.cluster_preferences import ClusterPreferences
from placement.engine.plugins.replica_limits import ReplicaLimits
from placement.engine.plugins.spread_constraint import SpreadConstraint
from placement.engine.plugins.taint_toleration import TaintToleration
from placement.engine.plugins.volume_binding import VolumeBinding
from placement.engine.plugins.workload_affinity import WorkloadAffinity
from placement.engine.plugins.workload_anti_affinity import WorkloadAntiAffinity
from placement.model.errors import InputError, Problem
from placement.model.objects import format_path
from placement.model.profiles import ProfileSettings

ENTRY_POINT = "placement.plugins"

BUILT_IN: dict[str, type[Plugin]] = {
    plugin.__name__: plugin
    for plugin in (
        APIEnablement,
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


@dataclass(frozen=True, slots=True)
class Options:
    """Where profiles differ outside their plugins. docs/scheduling.md says what each means."""

    keep_held_replicas: bool = True
    grow_sticky_targets: bool = False
    clear_targets_when_none_fit: bool = False
    wrap_fallback_groups: bool = True
    ties: Literal["Hash", "Name"] = "Hash"


_BASES: dict[str, tuple[Options, dict[str, dict[str, Any]]]] = {
    "default": (Options(), {name: {} for name in BUILT_IN}),
    "karmada": (
        Options(
            keep_held_replicas=False,
            grow_sticky_targets=True,
            clear_targets_when_none_fit=True,
            wrap_fallback_groups=False,
            ties="Name",
        ),
        {name: {} for name in BUILT_IN if name != "VolumeBinding"}
        | {"ClusterFitsResources": {"enforce": False, "per_node": False}},
    ),
}


class Profile:
    """Plugins by the stage that they take part in, each with its name."""

    def __init__(self, name: str, options: Options, plugins: Mapping[str, Plugin]) -> None:
        self.name, self.options = name, options
        self.filters = [(label, each) for label, each in plugins.items() if isinstance(each, Filter)]
        self.limiters = [(label, each) for label, each in plugins.items() if isinstance(each, Limiter)]
        self.pinners = [(label, each) for label, each in plugins.items() if isinstance(each, Pinner)]
        self.scorers = [(label, each) for label, each in plugins.items() if isinstance(each, Scorer)]
        self.extended = any(label not in BUILT_IN for label in plugins)
        """It has a plugin from another package, which may depend on anything of a cluster or a binding."""


def build_profiles(configured: Mapping[str, ProfileSettings]) -> dict[str, Profile]:
    settings = {name: ProfileSettings() for name in _BASES} | dict(configured)
    return {name: _profile(name, each) for name, each in settings.items()}


def _profile(name: str, settings: ProfileSettings) -> Profile:
    options, listed = _BASES[settings.extends or (name if name in _BASES else "default")]
    changes = settings.model_dump(exclude={"extends", "plugins", "disable"}, exclude_none=True)
    for label in settings.disable:
        if label not in listed:
            raise _unknown(f"profiles.{name}.disable", label, list(listed))
    arguments = {label: listed.get(label, {}) | settings.plugins.get(label, {}) for label in listed | settings.plugins}
    plugins = {
        label: _plugin(f"profiles.{name}.plugins.{label}", label, given)
        for label, given in arguments.items()
        if label not in settings.disable
    }
    return Profile(name, dataclasses.replace(options, **changes), plugins)


def _plugin(field: str, name: str, arguments: dict[str, Any]) -> Plugin:
    kind = BUILT_IN.get(name) or _installed(field, name)
    try:
        return kind(kind.arguments_type.model_validate(arguments))
    except ValidationError as error:
        found = (Problem(each["msg"], format_path((field, *each["loc"])), "settings") for each in error.errors())
        raise InputError(found) from None


def _installed(field: str, name: str) -> type[Plugin]:
    from importlib.metadata import entry_points  # Slow to import, and most runs name no outside plugin.

    offered = entry_points(group=ENTRY_POINT)
    if name not in offered.names:
        raise _unknown(field, name, [*BUILT_IN, *offered.names])
    try:
        kind = offered[name].load()
    except Exception as error:
        raise InputError([Problem(f"cannot load it: {type(error).__name__}: {error}", field, "settings")]) from None
    if not (
        isinstance(kind, type) and issubclass(kind, Plugin) and issubclass(kind, (Filter, Limiter, Pinner, Scorer))
    ):
        raise InputError([Problem("its entry point is not a Plugin class that has a stage", field, "settings")])
    return kind


def _unknown(field: str, name: str, known: list[str]) -> InputError:
    nearest = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"known are {', '.join(known)}"
    return InputError([Problem(f"unknown plugin {name!r}; {hint}", field, "settings")])
