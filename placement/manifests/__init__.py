"""Files in, objects out. Every problem is reported with its file and line.

`sources` finds and decodes the files, `parsing` turns text into documents, `typed` validates each against its model,
and `loading` gathers the objects and has `propagation` make bindings of the workloads.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from placement.manifests.loading import Loaded, load
    from placement.manifests.parsing import parse_body

__all__ = ["Loaded", "load", "parse_body"]

_MODULE_OF = {"Loaded": "loading", "load": "loading", "parse_body": "parsing"}


def __getattr__(name: str) -> Any:
    """Imports on first use. Every command reads its settings through this package, and few read workloads."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULE_OF[name]}:{name}")
