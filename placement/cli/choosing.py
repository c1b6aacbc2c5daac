"""Which bindings `drift` and `adopt --overwrite` look at.

Unlike other commands they reach every namespace unless told otherwise: after a restore, an answer about `default`
alone would pass for one about the fleet.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from placement.cli import lookup
from placement.cli.hub import Hub
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.model.meta import Key


def chosen_keys(
    hub: Hub, names: Sequence[str], namespace: str | None, all_namespaces: bool, selector: str | None
) -> "list[Key] | None":
    """None where nothing narrows the choice, which then is every binding."""
    # An empty value mostly comes from an unset variable, and must not widen the choice to everything.
    if selector is not None and not lookup.has_tests(selector):
        raise InputError("-l is empty; give labels, or leave it out")
    if namespace == "":
        raise InputError("-n is empty; give a namespace, or leave it out")
    everywhere = all_namespaces or not (names or namespace)
    if everywhere and not (names or selector):
        return None
    found = lookup.select(
        hub,
        lookup.BINDINGS,
        names,
        namespace=namespace,
        all_namespaces=everywhere,
        selector=selector,
        or_resources=True,
    )
    return [each.key for each in found]
