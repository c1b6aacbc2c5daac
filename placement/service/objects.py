"""Apply, create, update, delete and read objects of any stored kind. The CLI and the API both come through here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from placement.model import kinds
from placement.model.binding import Binding
from placement.model.errors import AlreadyExistsError, ConflictError, InputError, NotFoundError, Problem, WarningsError
from placement.model.meta import Key
from placement.model.objects import Object, require_readable, with_resource_version
from placement.model.selectors import LabelSelector
from placement.model.work import HistoryEntry
from placement.service.access import Caller
from placement.service.kinds import by_writer, writer_of
from placement.service.naming import Named, as_stored
from placement.service.quota_guard import require_within_quota
from placement.service.watching import ObjectFilter
from placement.service.writing import Written
from placement.settings import Settings
from placement.store import bindings, listing
from placement.store import history as stored_history
from placement.store.db.database import Store, Transaction
from placement.store.kinds import table_of

__all__ = [
    "ApplyOptions",
    "ObjectPage",
    "Written",
    "apply",
    "apply_as",
    "bindings_of_resource",
    "create",
    "delete",
    "delete_selected",
    "find",
    "get",
    "history",
    "namespaces",
    "page",
    "update",
    "write_all",
]


@dataclass(frozen=True, slots=True)
class ObjectPage:
    """Keys and JSON documents as of one revision. `more` says that others follow."""

    kind: str
    revision: int
    items: list[tuple[Key, str]]
    more: bool

    def objects(self) -> list[Object]:
        kind = kinds.named(self.kind)
        return [kind.decode(document) for _, document in self.items]


class ApplyOptions(NamedTuple):
    unsized: Collection[Key] = ()
    """The workloads whose manifests gave no replica count."""
    dry_run: bool = False
    warnings_as_errors: bool = False


def apply(
    store: Store,
    settings: Settings,
    objects: Iterable[Object],
    actor: str,
    *,
    unsized: Collection[Key] = (),
    dry_run: bool = False,
    warnings_as_errors: bool = False,
) -> list[Written]:
    """As `apply_as`, for an actor that has every right."""
    options = ApplyOptions(unsized, dry_run, warnings_as_errors)
    return apply_as(store, settings, objects, Caller(without_token=actor), options)


def apply_as(
    store: Store, settings: Settings, objects: Iterable[Object], caller: Caller, options: ApplyOptions
) -> list[Written]:
    """Create or replace all of them or none. The results are in the order given, under their stored names."""
    with store.write(dry_run=options.dry_run) as tx:
        return write_all(tx, settings, as_stored(tx, list(objects), options.unsized), caller, options)


def write_all(
    tx: Transaction, settings: Settings, named: Named, caller: Caller, options: ApplyOptions
) -> list[Written]:
    """As `apply_as`, inside a transaction. For a dry run, rolling that back is left to the caller."""
    _require_distinct(named.objects)
    before = _stored_now(tx, named.objects) if options.dry_run or caller.token else {}
    for each in named.objects if caller.token else ():
        caller.require_content(before.get((each.kind, each.key)), each)
    results = {}
    for writer, group in by_writer(named.objects):
        for written in writer.apply(tx, settings, group, caller.actor, named.unsized):
            name = written.object.kind, written.object.key
            old = before.get(name)
            if caller.namespaces and written.outcome != "unchanged" and isinstance(written.object, Binding):
                require_within_quota(tx, old if isinstance(old, Binding) else None, written.object)
            replaced = old if written.outcome == "configured" else None
            results[name] = replace(_unsaved(written), before=replaced) if options.dry_run else written

    in_order = [results[each.kind, each.key] for each in named.objects]
    if options.warnings_as_errors and any(each.warnings for each in in_order):
        raise WarningsError(problem for each in in_order for problem in each.problems)
    return in_order


def create(
    store: Store, settings: Settings, new: Object, actor: str, *, dry_run: bool = False, within_quota: bool = False
) -> Written:
    """With `within_quota`, a binding whose own targets would take its namespace past a quota is refused."""
    with store.write(dry_run=dry_run) as tx:
        if listing.get(tx, new.kind, new.key) is not None:
            raise AlreadyExistsError(f"{new.kind} {new.key} already exists")
        [written] = writer_of(new.kind).apply(tx, settings, [new], actor, ())
        if within_quota and isinstance(written.object, Binding):
            require_within_quota(tx, None, written.object)
    return _unsaved(written) if dry_run else written


def update(
    store: Store,
    settings: Settings,
    kind: str,
    key: Key,
    change: Callable[[Object], Object],
    actor: str,
    *,
    status: bool = False,
    patch: bool = False,
    dry_run: bool = False,
    within_quota: bool = False,
) -> Written:
    """Store what `change` makes of the object. It runs under the lock. With `status`, only its status is taken.

    `patch` says that `change` builds on the stored object. One that is unreadable can only be replaced whole.
    `within_quota` is as for `create`.
    """
    with store.write(dry_run=dry_run) as tx:
        old = find(tx, kind, key)
        if patch or status:
            require_readable(old)
        new = change(old)
        if (new.kind, new.key) != (kind, key):
            raise InputError([Problem(f"{kind} {key} cannot become {new.kind} {new.key}", "metadata.name")])
        _require_current(old, new.metadata.resource_version, new.metadata.uid)
        if status:
            new = old.replace(status=new.status)  # type: ignore[arg-type, unused-ignore]  # They are of one kind.
        written = writer_of(kind).update(tx, settings, old, new, actor, status=status)
        if within_quota and isinstance(old, Binding) and isinstance(written.object, Binding):
            require_within_quota(tx, old, written.object)
    return _unsaved(written) if dry_run else written


def delete(
    store: Store,
    names: Iterable[tuple[str, Key]],
    actor: str,
    *,
    force: bool = False,
    dry_run: bool = False,
    resource_version: str | None = None,
    uid: str | None = None,
) -> list[Object]:
    """Delete all of them or none, and return them as they were. A cluster that holds targets needs `force`."""
    with store.write(dry_run=dry_run) as tx:
        found = [find(tx, kind, key) for kind, key in dict.fromkeys(names)]
        for each in found:
            _require_current(each, resource_version, uid)
        for writer, group in reversed(by_writer(found)):
            writer.delete(tx, group, actor, force=force)
    return found


def delete_selected(store: Store, wanted: ObjectFilter, actor: str, *, force: bool, dry_run: bool) -> None:
    """As `delete`, for all the objects that a filter leaves."""
    with store.write(dry_run=dry_run) as tx:
        listed = listing.page(tx, wanted.kind, namespace=wanted.fixed("namespace"), selector=wanted.labels)
        found = table_of(wanted.kind).load(tx, [key for key, _ in listed if wanted.admits(key)])
        if found:
            writer_of(wanted.kind).delete(tx, list(found.values()), actor, force=force)


def namespaces(store: Store) -> set[str]:
    """Those that have an object."""
    with store.read() as tx:
        return listing.namespaces(tx)


def get(store: Store, kind: str, key: Key) -> Object:
    """Raises NotFoundError. For a row that cannot be decoded it gives the stand-in, as every read here does."""
    with store.read() as tx:
        return find(tx, kind, key)


def find(tx: Transaction, kind: str, key: Key) -> Object:
    """As `get`, inside a transaction."""
    found = listing.get(tx, kind, key)
    if found is None:
        raise NotFoundError(f"{kind} {key} not found")
    return found


def page(
    store: Store,
    kind: str,
    *,
    namespace: str | None = None,
    name: str | None = None,
    selector: LabelSelector | None = None,
    after: Key | None = None,
    limit: int | None = None,
) -> ObjectPage:
    """In order of key. No namespace means all of them."""
    one_more = None if limit is None else limit + 1  # It tells whether another page follows.
    with store.read() as tx:
        items = listing.page(tx, kind, namespace=namespace, name=name, selector=selector, after=after, limit=one_more)
        return ObjectPage(kind, tx.revision, items[:limit], more=len(items) == one_more)


def bindings_of_resource(store: Store, namespace: str, name: str) -> list[Binding]:
    """Those of any resource with this name, in the namespace or cluster-scoped."""
    if not listing.can_be_stored(name):
        return []
    with store.read() as tx:
        return bindings.of_resources_called(tx, name, [namespace, ""])


def history(store: Store, key: Key, limit: int | None = None) -> list[HistoryEntry]:
    """Oldest first; with a limit, the latest that many. A deleted binding has one until it is pruned."""
    with store.read() as tx:
        entries = stored_history.of(tx, key, limit) if listing.can_be_stored(key) else []
        if not entries:
            find(tx, kinds.of_binding(key).name, key)  # A binding that was never decided has none, and is no error.
        return entries


def _stored_now(tx: Transaction, given: Sequence[Object]) -> dict[tuple[str, Key], Object]:
    """What is stored under the kinds and keys of these."""
    found: dict[tuple[str, Key], Object] = {}
    for kind in {each.kind for each in given}:
        stored = table_of(kind).load(tx, [each.key for each in given if each.kind == kind])
        found |= {(kind, key): each for key, each in stored.items()}
    return found


def _require_distinct(given: Sequence[Object]) -> None:
    counts = Counter((each.kind, each.key) for each in given)
    twice = [Problem("is given twice", place=f"{kind} {key}") for (kind, key), count in counts.items() if count > 1]
    if twice:
        raise InputError(twice)


def _require_current(stored: Object, resource_version: str | None, uid: str | None) -> None:
    """Refuse a write that was meant for another version of the object. Whatever is not given is not tested."""
    stored_uid = stored.metadata.uid  # A stand-in may have lost it.
    if uid and stored_uid and uid != stored_uid:
        raise ConflictError(f"{stored.kind} {stored.key} has uid {stored_uid}, not {uid}")
    if resource_version and resource_version != stored.metadata.resource_version:
        raise ConflictError(
            f"{stored.kind} {stored.key}: the object has been modified;"
            " please apply your changes to the latest version and try again"
        )


def _unsaved(written: Written) -> Written:
    """A dry run's revision was rolled back, and will be another write's."""
    return replace(written, object=with_resource_version(written.object, written.version_before))
