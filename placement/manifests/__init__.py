"""Files in, objects out. Workloads and their policies become bindings."""

from placement.manifests.loading import Loaded, load
from placement.manifests.parsing import parse_body

__all__ = ["Loaded", "load", "parse_body"]
