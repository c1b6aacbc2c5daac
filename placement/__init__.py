"""Multi-cluster placement for Kubernetes fleets.

The names exported here and by `placement.plugin` stay compatible; every other module is internal. They are imported
at first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from placement.manifests import load
    from placement.model.binding import Binding, ClusterResourceBinding, ResourceBinding
    from placement.model.cluster import Cluster
    from placement.model.errors import InputError, PlacementError
    from placement.model.meta import Key
    from placement.model.objects import parse_object
    from placement.model.reports import Explanation
    from placement.service.offline import explain, schedule
    from placement.settings import Settings

__all__ = [
    "Binding",
    "Cluster",
    "ClusterResourceBinding",
    "Explanation",
    "InputError",
    "Key",
    "PlacementError",
    "ResourceBinding",
    "Settings",
    "explain",
    "load",
    "parse_object",
    "schedule",
]

_HOMES = (
    "model.errors",
    "model.meta",
    "model.objects",
    "model.reports",
    "manifests",
    "settings",
    "service.offline",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"placement.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'placement' has no attribute {name!r}")
