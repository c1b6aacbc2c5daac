"""Keeps a dependency on the clusters that Karmada is still evicting its workload from.

Karmada takes a dependency off a cluster as soon as that leaves the workload's `spec.clusters`, although the workload
runs on under an eviction task. A cluster in the dependency's own `spec.clusters` keeps it there.
"""

from collections.abc import Collection

import orjson

from placement.karmada.annotations import PINNED, read_pins
from placement.karmada.patches import Change
from placement.karmada.remote import RemoteBinding


def pinning(remote: RemoteBinding, scheduler_name: str, needed_on: Collection[str]) -> Change | None:
    """For a dependency that no policy claims. Only what we have added is ever taken out again."""
    pins = read_pins(remote.annotations)
    listed, ours = {entry["name"] for entry in remote.clusters}, set(pins.pop(scheduler_name, ()))
    pinned_by_others = set[str]().union(*pins.values())
    listed_for_good = listed - ours - pinned_by_others  # These need no pin.
    of_others = listed_for_good | (pinned_by_others & listed)
    wanted = set(needed_on) - listed_for_good
    if wanted == ours and wanted <= listed:
        return None

    if wanted:
        pins[scheduler_name] = sorted(wanted)
    clusters = [entry for entry in remote.clusters if entry["name"] in of_others | wanted]
    clusters += [{"name": name} for name in sorted(wanted - listed)]
    text = orjson.dumps(pins, option=orjson.OPT_SORT_KEYS).decode() if pins else None
    return Change(dict.fromkeys(of_others | wanted, 0), clusters, {PINNED: text})
