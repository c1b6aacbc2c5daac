"""Applies, lists and deletes sets. A *set* is the bindings that were applied under one name."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.manifests.omissions import Unbound
from placement.model.binding import Binding
from placement.model.errors import InputError, NotFoundError, Problem
from placement.model.meta import Key
from placement.model.objects import Object
from placement.service.access import Caller
from placement.service.binding_writer import delete_bindings
from placement.service.naming import as_stored
from placement.service.objects import ApplyOptions, write_all
from placement.service.parting import part_from_relatives
from placement.service.pruning import Pruning, plan_pruning
from placement.service.writing import Written
from placement.settings import Settings
from placement.store import bindings, sets
from placement.store.db.database import Store, Transaction
from placement.store.sets import Membership, SetSize


@dataclass(frozen=True, slots=True)
class SetRequest:
    """The set that some files are applied as, and what pruning has to know about those files."""

    name: str
    scope: str = ""
    """The namespace that the apply is limited to, if any."""
    prune: bool = False
    unbound: Sequence[Unbound] = ()
    gaps: Sequence[Problem] = ()
    """The files that were empty or were skipped."""
    within: tuple[str, ...] = ()
    """The namespaces that the caller is limited to. To it, the set has no other members."""


class SetPlan(NamedTuple):
    """What applying some bindings as a set does, besides storing them."""

    joined: set[Membership]
    rescoped: set[Membership]
    """Those that `joined` replaces, since the same binding now comes with another scope."""
    pruning: Pruning
    left_out: int
    """How many of the set's bindings are not in the files, and were not looked at: without `prune`, or out of reach."""


class AppliedSet(NamedTuple):
    written: list[Written]
    pruning: Pruning
    left_out: int


DeletionCheck = Callable[[Collection[Binding]], None]
"""Is shown what pruning would delete, and raises to refuse that."""


def _any_number(deleted: Collection[Binding]) -> None:
    """On the database itself there is no limit."""


def apply_as(
    store: Store,
    settings: Settings,
    objects: Sequence[Object],
    caller: Caller,
    request: SetRequest,
    options: ApplyOptions,
    check_deleted: DeletionCheck = _any_number,
) -> AppliedSet:
    """As `objects.apply_as`. In the same transaction the bindings join the set, which is pruned if that is asked."""
    actor = caller.actor
    with store.write(dry_run=options.dry_run) as tx:
        named = as_stored(tx, objects, options.unsized)
        plan = plan_apply(tx, named.objects, request)
        check_deleted(plan.pruning.deleted)
        # The deletions come first, or a workload would go on declaring a pruned Service as one that is only absent.
        _carry_out(tx, plan.pruning, actor, f"Pruned from set {request.name}.")
        written = write_all(tx, settings, named, caller, options)
        # Only now are all the parents of a dependency stored. It must not leave a cluster where a new one needs it.
        part_from_relatives(tx, plan.pruning.deleted, actor)
        sets.remove(tx, plan.rescoped)
        sets.add(tx, plan.joined)
    return AppliedSet(written, plan.pruning, plan.left_out)


def plan_apply(tx: Transaction, objects: Sequence[Object], request: SetRequest) -> SetPlan:
    """`objects` have their stored names. Raises InputError where they must not be pruned by."""
    given = [each for each in objects if isinstance(each, Binding)]
    keys = {binding.key for binding in given}
    members = _members(tx, request.name, None, request.within)
    reached = _within(members, request.scope) if request.scope else _of_an_unlimited_apply(members, keys)

    pruning, dropped = Pruning(), []
    if request.prune:
        _require_whole_input(given, request)
        dropped = [each for each in reached if each.key not in keys]
        pruning = plan_pruning(tx, dropped, given, request.unbound)

    wanted = {Membership(key, request.name, request.scope) for key in keys}
    return SetPlan(
        joined=wanted.difference(members),
        rescoped={each for each in reached if each.key in keys} - wanted,
        pruning=pruning,
        left_out=len({each.key for each in members} - keys - {each.key for each in dropped}),
    )


def delete(
    store: Store,
    name: str,
    actor: str,
    *,
    namespace: str | None,
    all_namespaces: bool,
    dry_run: bool = False,
    within: Collection[str] = (),
    check_deleted: DeletionCheck = _any_number,
) -> Pruning:
    """Prune all of a set, or its part in one namespace. Raises NotFoundError if that is nothing."""
    with store.write(dry_run=dry_run) as tx:
        members = _members(tx, name, None if all_namespaces else namespace, within)
        if not members:
            where = f" in namespace {namespace}" if namespace and not all_namespaces else ""
            raise NotFoundError(f"set {name} not found{where}; `placement get sets` lists the sets")
        is_ambiguous = not (namespace or all_namespaces) and len({each.scope for each in members}) > 1
        if is_ambiguous:
            raise InputError(f"set {name} was applied with more than one -n; give -n for one namespace, or -A for all")
        pruning = plan_pruning(tx, members)
        check_deleted(pruning.deleted)
        _carry_out(tx, pruning, actor, f"Deleted with set {name}.")
        part_from_relatives(tx, pruning.deleted, actor)
    return pruning


def bindings_of(
    store: Store, name: str, namespace: str | None = None, *, within: Collection[str] = ()
) -> list[Binding]:
    """In order of key. No namespace means all of them."""
    with store.read() as tx:
        found = bindings.by_key(tx, {each.key for each in _members(tx, name, namespace, within)})
    return [found[key] for key in sorted(found)]


def sizes(store: Store, *, within: Collection[str] = ()) -> list[SetSize]:
    with store.read() as tx:
        return sets.sizes(tx, within)


def _members(tx: Transaction, name: str, namespace: str | None, within: Collection[str]) -> list[Membership]:
    members = [each for each in sets.members(tx, name) if not within or each.key.namespace in within]
    return _within(members, namespace) if namespace else members


def _within(members: Sequence[Membership], namespace: str) -> list[Membership]:
    """Those in the namespace, and the cluster-scoped ones that came with an apply limited to it."""
    return [each for each in members if namespace in (each.key.namespace, each.scope)]


def _of_an_unlimited_apply(members: Sequence[Membership], given: Collection[Key]) -> list[Membership]:
    """What was applied with -n is reached only if the files are in that namespace too, since -n is easy to forget."""
    scopes = {"", *(key.namespace for key in given)}
    return [each for each in members if each.scope in scopes]


def _require_whole_input(given: Sequence[Binding], request: SetRequest) -> None:
    if request.gaps:
        raise InputError([*request.gaps, Problem("--prune needs every file to have been read; nothing was changed")])
    if not given:
        raise InputError(
            f"the files give no binding, so --prune would delete all of set {request.name}; "
            f"if that is meant, run `placement delete --set {request.name}`"
        )


def _carry_out(tx: Transaction, pruning: Pruning, actor: str, message: str) -> None:
    sets.remove(tx, pruning.ended)
    if pruning.deleted:
        delete_bindings(tx, pruning.deleted, actor, message)
