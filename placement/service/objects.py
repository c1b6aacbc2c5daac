"""Apply, create, update, delete and read clusters and bindings. The CLI and the API both come through here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.errors import AlreadyExistsError, ConflictError, InputError, NotFoundError, Problem
from placement.model.meta import Key
from placement.model.objects import Object, decode_binding, decode_cluster
from placement.model.selectors import LabelSelector
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.service import admission
from placement.service.writing import Written, write_bindings, write_cluster
from placement.settings import Settings
from placement.store import bindings, clusters, listing, targets
from placement.store import history as stored_history
from placement.store.db.database import Store, Transaction
from placement.store.db.transaction import chunks

__all__ = ["Page", "Written", "apply", "create", "delete", "find", "get", "history", "page", "update", "write"]

_BINDINGS_A_STEP = 1000
_NAMED_IN_AN_ERROR = 3


@dataclass(frozen=True, slots=True)
class Page:
    """Keys and JSON documents as of one revision. `more` says that others follow."""

    kind: str
    revision: int
    items: list[tuple[Key, str]]
    more: bool

    def objects(self) -> list[Object]:
        return [_decode(self.kind, document) for _, document in self.items]


def apply(
    store: Store,
    settings: Settings,
    objects: Iterable[Object],
    actor: str,
    *,
    unsized: Collection[Key] = (),
    dry_run: bool = False,
) -> list[Written]:
    """Create or replace all of them or none. The results are in the order given."""
    given = [_unadopted(each) for each in objects]
    if twice := [name for name, count in Counter((each.kind, each.key) for each in given).items() if count > 1]:
        raise InputError(Problem("is given twice", place=f"{kind} {key}") for kind, key in twice)
    new_clusters = [each for each in given if isinstance(each, Cluster)]
    new_bindings = [each for each in given if isinstance(each, Binding)]
    keeps_size = frozenset(unsized)

    results: list[tuple[Object | None, Written]] = []
    with store.write(dry_run=dry_run) as tx:
        for cluster in new_clusters:
            old = clusters.get(tx, cluster.name)
            written = write(tx, settings, old, cluster, actor)
            results.append((old, replace(written, warnings=written.warnings + _dropped(old, cluster))))
        for chunk in chunks(new_bindings, _BINDINGS_A_STEP):
            stored = bindings.states(tx, [binding.key for binding in chunk])
            changes = [(stored.get(binding.key), binding) for binding in chunk]
            olds = [state.binding if state else None for state, _ in changes]
            results += zip(olds, write_bindings(tx, changes, actor, keeps_size), strict=True)
    by_name = {(new.object.kind, new.object.key): _unsaved(old, new) if dry_run else new for old, new in results}
    return [by_name[each.kind, each.key] for each in given]


def write(tx: Transaction, settings: Settings, old: Object | None, new: Object, actor: str) -> Written:
    """Write one object inside a transaction. `old` must be what is stored."""
    if isinstance(new, Cluster):
        assert not isinstance(old, Binding)
        return write_cluster(tx, settings, old, new, actor, reported=admission.gives_status(new))
    return write_bindings(tx, [(bindings.states(tx, [new.key])[new.key] if old else None, new)], actor)[0]


def create(store: Store, settings: Settings, new: Object, actor: str, *, dry_run: bool = False) -> Written:
    with store.write(dry_run=dry_run) as tx:
        if listing.page(tx, new.kind, namespace=new.key.namespace, name=new.key.name):
            raise AlreadyExistsError(f"{new.kind} {new.key} already exists")
        written = write(tx, settings, None, _unadopted(new), actor)
    return _unsaved(None, written) if dry_run else written


def update(
    store: Store,
    settings: Settings,
    kind: str,
    key: Key,
    change: Callable[[Object], Object],
    actor: str,
    *,
    status: bool = False,
    dry_run: bool = False,
) -> Written:
    """Store what `change` makes of the object. It runs under the lock. With `status`, only its status is taken."""
    with store.write(dry_run=dry_run) as tx:
        old = find(tx, kind, key)
        new = change(old)
        if (new.kind, new.key) != (kind, key):
            raise InputError([Problem(f"{kind} {key} cannot become {new.kind} {new.key}", "metadata.name")])
        _require_current(old, new.metadata.resource_version, new.metadata.uid)
        if status:
            new = old.replace(status=new.status)
        if isinstance(old, Cluster) and isinstance(new, Cluster):
            # An edit of a label carries the stored status along, and that measures nothing.
            reported = admission.gives_status(new) and (status or not admission.same_meaning(old.status, new.status))
            written = write_cluster(tx, settings, old, new, actor, reported=reported)
        else:
            written = write(tx, settings, old, new, actor)
    return _unsaved(old, written) if dry_run else written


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
        # Bindings go first, so that a fleet can be deleted together with what runs on it.
        gone = [each for each in found if isinstance(each, Binding)]
        bindings.delete(tx, *map(BindingState, gone))
        stored_history.add(tx, [_deletion(tx, binding, actor) for binding in gone])
        for cluster in (each for each in found if isinstance(each, Cluster)):
            if not force:
                _require_empty(tx, cluster)
            clusters.delete(tx, cluster, actor)
    return found


def get(store: Store, kind: str, key: Key) -> Object:
    with store.read() as tx:
        return find(tx, kind, key)


def find(tx: Transaction, kind: str, key: Key) -> Object:
    """As `get`, inside a transaction."""
    for _, document in listing.page(tx, kind, namespace=key.namespace, name=key.name):
        return _decode(kind, document)
    raise NotFoundError(f"{kind} {key} not found")


def page(
    store: Store,
    kind: str,
    *,
    namespace: str | None = None,
    name: str | None = None,
    selector: LabelSelector | None = None,
    after: Key | None = None,
    limit: int | None = None,
) -> Page:
    """In order of key. No namespace means all of them."""
    with store.read() as tx:
        one_more = None if limit is None else limit + 1
        items = listing.page(tx, kind, namespace=namespace, name=name, selector=selector, after=after, limit=one_more)
        return Page(kind, tx.revision, items[:limit], len(items) == one_more)


def history(store: Store, key: Key, limit: int | None = None) -> list[HistoryEntry]:
    """Oldest first; with a limit, the latest that many. A deleted binding has one until it is pruned."""
    with store.read() as tx:
        entries = stored_history.of(tx, key, limit) if str(key).isprintable() else []
        if not entries:
            find(tx, binding_kind(key), key)
        return entries


def binding_kind(key: Key) -> str:
    return "ResourceBinding" if key.namespace else "ClusterResourceBinding"


def _decode(kind: str, document: str) -> Object:
    return decode_cluster(document) if kind == "Cluster" else decode_binding(document)


def _unadopted(given: Object) -> Object:
    """Only `adopt` may say that a binding was adopted. In an export the mark belongs to another generation."""
    if isinstance(given, Cluster) or not given.status.extensions.adopted_generation:
        return given
    return given.replace(status=given.status.replace(extensions=given.status.extensions.replace(adopted_generation=0)))


def _dropped(old: Cluster | None, new: Cluster) -> tuple[str, ...]:
    """What `join` set is in no manifest, so it is easily lost to one."""
    if old is None or not old.joined:
        return ()
    lost = [f"label {key}" for key in sorted(old.metadata.labels.keys() - new.metadata.labels.keys())]
    places = ("provider", "region", "zones")
    lost += [f"spec.{field}" for field in places if getattr(old.spec, field) and not getattr(new.spec, field)]
    return (f"removed what the manifest leaves out: {', '.join(lost)}",) if lost else ()


def _unsaved(old: Object | None, written: Written) -> Written:
    """A dry run's revision was rolled back, and will be another write's."""
    metadata = written.object.metadata.replace(resource_version=old.metadata.resource_version if old else "")
    return replace(written, object=written.object.replace(metadata=metadata))


def _require_current(stored: Object, resource_version: str | None, uid: str | None) -> None:
    if uid and uid != stored.metadata.uid:
        raise ConflictError(f"{stored.kind} {stored.key} has uid {stored.metadata.uid}, not {uid}")
    if resource_version and resource_version != stored.metadata.resource_version:
        raise ConflictError(
            f"{stored.kind} {stored.key}: the object has been modified;"
            " please apply your changes to the latest version and try again"
        )


def _require_empty(tx: Transaction, cluster: Cluster) -> None:
    held = [str(each.key) for each in targets.on_cluster(tx, cluster.name) if each.target.state != "Nominated"]
    if held:
        raise ConflictError(
            f"Cluster {cluster.name} still holds {_some(held)}; drain it first, or delete it with --force"
        )


def _some(names: Sequence[str]) -> str:
    others = len(names) - _NAMED_IN_AN_ERROR
    return ", ".join(names[:_NAMED_IN_AN_ERROR]) + (f" and {others} more" if others > 0 else "")


def _deletion(tx: Transaction, binding: Binding, actor: str) -> HistoryEntry:
    return HistoryEntry(binding.key, tx.now, Cause.DELETED, actor, "Deleted", "", binding.spec.held, {})
