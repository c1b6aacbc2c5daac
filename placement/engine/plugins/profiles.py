"""Profiles. Each is a named list of plugins with their arguments, plus a few options."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from placement.engine.framework.interfaces import Filter, Limiter, Pinner, Plugin, Scorer, declared_reads
from placement.engine.plugins.registry import (
    APPLIED_BY,
    BUILT_IN,
    WHEN_DISABLED,
    create_plugin,
    plugin_class,
    unknown_plugin,
)
from placement.model.binding import BindingSpec
from placement.model.profiles import ProfileSettings

_ArgumentsByPlugin = dict[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Options:
    """Where profiles differ outside their plugins."""

    keep_held_replicas: bool = True
    """While a binding is steady, selection and static weights go on from its present targets."""
    grow_sticky_targets: bool = False
    """A target that passes a filter only because it is a target is treated like any other."""
    clear_targets_when_none_fit: bool = False
    """A binding for which no cluster passes the filters loses its targets."""
    wrap_fallback_groups: bool = True
    """After the last fallback group come the ones before the recorded one."""
    ties: Literal["Hash", "Name"] = "Hash"
    """What breaks the last tie in division."""
    schedules_alone: bool = False
    """Offline, answer as Karmada's scheduler does with no taint manager beside it. No setting changes this."""


_BUILT_IN_PROFILES: dict[str, tuple[Options, _ArgumentsByPlugin]] = {
    "default": (Options(), {name: {} for name in BUILT_IN}),
    "karmada": (
        Options(
            keep_held_replicas=False,
            grow_sticky_targets=True,
            clear_targets_when_none_fit=True,
            wrap_fallback_groups=False,
            ties="Name",
            schedules_alone=True,
        ),
        {name: {} for name in BUILT_IN if name != "VolumeBinding"}
        | {"ClusterFitsResources": {"enforce": False, "per_node": False}},
    ),
}


class Profile:
    """The options and plugins that decide a binding. Each stage's list holds its plugins with their names."""

    def __init__(
        self,
        name: str,
        options: Options,
        plugins: Mapping[str, Plugin],
        disabled: tuple[str, ...] = (),
        fingerprint: str = "",
    ) -> None:
        self.name = name
        self.options = options
        self.plugins = plugins
        self.disabled = disabled
        """The plugins that the settings took out. A part of some stays in `plugins`, under the same name."""
        self.fingerprint = fingerprint
        """A digest of its options, plugin names and arguments. It is the same in every process."""
        self.reads = {label: declared_reads(each) for label, each in plugins.items()}
        """What each plugin reads. Ask here, since an outside plugin's own `reads` may be something else."""
        self.is_all_built_in = all(label in BUILT_IN for label in plugins)
        self.filters = [(label, each) for label, each in plugins.items() if isinstance(each, Filter)]
        self.limiters = [(label, each) for label, each in plugins.items() if isinstance(each, Limiter)]
        self.pinners = [(label, each) for label, each in plugins.items() if isinstance(each, Pinner)]
        self.scorers = [(label, each) for label, each in plugins.items() if isinstance(each, Scorer)]

    def ignored_fields(self, spec: BindingSpec) -> list[str]:
        """The fields that a binding sets in vain, because the plugin that applies them is disabled."""
        return [field.name for plugin in self.disabled for field in APPLIED_BY.get(plugin, ()) if field.value(spec)]


def build_profiles(configured: Mapping[str, ProfileSettings]) -> dict[str, Profile]:
    """The built-in profiles and the configured ones, which replace any of the same name."""
    settings = {name: ProfileSettings() for name in _BUILT_IN_PROFILES} | dict(configured)
    return {name: _profile(name, each) for name, each in settings.items()}


def _profile(name: str, settings: ProfileSettings) -> Profile:
    base = settings.extends or (name if name in _BUILT_IN_PROFILES else "default")
    base_options, base_plugins = _BUILT_IN_PROFILES[base]
    for plugin in settings.disable:
        if plugin not in base_plugins:
            raise unknown_plugin(plugin, list(base_plugins), f"profiles.{name}.disable")

    changed_options = settings.model_dump(exclude={"extends", "plugins", "disable"}, exclude_none=True)
    options = dataclasses.replace(base_options, **changed_options)
    arguments = {
        plugin: base_plugins.get(plugin, {}) | settings.plugins.get(plugin, {})
        for plugin in base_plugins | settings.plugins
    }
    disabled = tuple(sorted(set(settings.disable)))
    plugins = _plugins(name, arguments, disabled)
    return Profile(name, options, plugins, disabled, _fingerprint(options, arguments, disabled))


def _plugins(profile: str, arguments: _ArgumentsByPlugin, disabled: tuple[str, ...]) -> dict[str, Plugin]:
    plugins = {}
    for name, given in arguments.items():
        setting = f"profiles.{profile}.plugins.{name}"
        if name not in disabled:
            plugins[name] = create_plugin(plugin_class(name, setting), given, setting)
        elif name in WHEN_DISABLED:
            plugins[name] = create_plugin(WHEN_DISABLED[name], {}, setting)
    return plugins


def _fingerprint(options: Options, arguments: _ArgumentsByPlugin, disabled: tuple[str, ...]) -> str:
    # The arguments are taken as written. Once validated they may hold sets, whose order differs between processes.
    content = to_jsonable_python([options, arguments, disabled], serialize_unknown=True, bytes_mode="hex")
    return blake2b(json.dumps(content, sort_keys=True).encode(), digest_size=8).hexdigest()
