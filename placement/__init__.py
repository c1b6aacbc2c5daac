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

_MODULE_OF = {
    "Binding": "model.binding",
    "Cluster": "model.cluster",
    "ClusterResourceBinding": "model.binding",
    "Explanation": "model.reports",
    "InputError": "model.errors",
    "Key": "model.meta",
    "PlacementError": "model.errors",
    "ResourceBinding": "model.binding",
    "Settings": "settings",
    "explain": "service.offline",
    "load": "manifests",
    "parse_object": "model.objects",
    "schedule": "service.offline",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'placement' has no attribute {name!r}")
    return getattr(import_module(f"placement.{_MODULE_OF[name]}"), name)
