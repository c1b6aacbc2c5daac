"""`adopt --overwrite`: replaces the record of stored bindings with what runs, as after a restore.

All of it happens under the write lock. So no listing and no decision comes between looking and writing, and a plan that
the scheduler made from the old record is overtaken, and made again.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from placement.backends.sql.relatives import relatives
from placement.backends.sql.snapshot import Snapshot
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.dependencies import needs
from placement.model.errors import Problem, WarningsError
from placement.model.kinds import label
from placement.model.meta import Key
from placement.model.reports import Overwrite
from placement.model.targets import BindingState, Target
from placement.model.work import Cause, HistoryEntry, Wakeups
from placement.planning.dependencies import current_parents, following, own_part
from placement.planning.plans import Plan
from placement.service.admission import admit_binding
from placement.service.as_adopted import MESSAGE, as_adopted, doubts_about_completions
from placement.service.breaches import in_best_group
from placement.service.loop_options import build_engine
from placement.service.naming import as_stored
from placement.service.partial_files import PartialFiles
from placement.service.running_targets import RunningTargets, running_targets
from placement.service.sight import Sight, cannot_tell
from placement.service.writing import reads_the_same
from placement.settings import Settings
from placement.store import bindings, history, queue, workloads
from placement.store.db.database import Store, Transaction
from placement.store.db.transaction import chunks

_BINDINGS_A_STEP = 200
"""Each is checked against its policy, and a writer must not pause for long between two statements."""
_LONGEST_CHAIN = 20
"""How many dependencies deep they are followed. It ends a circle, and the scheduler carries on from there."""


class Overwritten(NamedTuple):
    """What became of each binding, and the warnings that are about clusters."""

    results: list[Overwrite]
    warnings: list[str]


class _Subject(NamedTuple):
    """A binding to look at."""

    stored: BindingState | None
    wanted: BindingState
    """The stored state, with the spec from the files if there are any."""
    warnings: tuple[str, ...] = ()

    @property
    def is_edited(self) -> bool:
        if self.stored is None:
            return True
        return self.wanted is not self.stored and not reads_the_same(self.stored.binding, self.wanted.binding)


def overwrite(
    store: Store,
    settings: Settings,
    actor: str,
    *,
    keys: Sequence[Key] | None = None,
    given: Sequence[Binding] = (),
    unsized: Collection[Key] = (),
    dry_run: bool = False,
    warnings_as_errors: bool = False,
) -> Overwritten:
    """Give bindings the targets that their pods show, all of them or none. Their dependencies follow.

    The bindings are those `given` in files, whose specs replace the stored ones. With none given, they are the stored
    ones with these `keys`, or all. `unsized` is as for `apply`.
    """
    engine, snapshot = build_engine(settings), Snapshot(settings.capacity_max_age_seconds)
    with store.read() as tx:
        snapshot.refresh(tx)  # Loading a large fleet is slow, and catching up under the lock is not.
    with store.write(dry_run=dry_run) as tx:
        snapshot.refresh(tx)
        sight = Sight.read(tx, settings)
        if not sight.current:
            sight.require_every_listing()

        overwriter = _Overwriter(tx, engine, snapshot.fleet, sight, actor)
        for subjects in _from_files(tx, given, unsized) if given else _from_store(tx, keys):
            overwriter.take_what_runs(subjects)
        overwriter.bring_dependencies_along()

        outcome = overwriter.outcome()
        problems = [Problem(text, place=label(each.binding)) for each in outcome.results for text in each.warnings]
        if warnings_as_errors and (problems or outcome.warnings):
            raise WarningsError([*problems, *map(Problem, outcome.warnings)])
    return outcome


def _from_store(tx: Transaction, keys: Sequence[Key] | None) -> Iterator[list[_Subject]]:
    for chunk in chunks(bindings.all_keys(tx) if keys is None else keys, _BINDINGS_A_STEP):
        yield [_Subject(state, state) for state in bindings.states(tx, chunk).values()]


def _from_files(tx: Transaction, given: Sequence[Binding], unsized: Collection[Key]) -> Iterator[list[_Subject]]:
    """Each is admitted as `apply` would, so that applying the same files afterwards is no edit."""
    named = as_stored(tx, given, unsized)
    in_files = [each for each in named.objects if isinstance(each, Binding)]
    files = PartialFiles(in_files, lambda parent: relatives(tx, [parent])[parent.key].dependencies)
    for chunk in chunks(in_files, _BINDINGS_A_STEP):
        stored = bindings.states(tx, [binding.key for binding in chunk])
        usage = workloads.usage(tx, {binding.workload for binding in chunk})
        subjects = []
        for binding in chunk:
            old = stored.get(binding.key)
            completed = files.completed(old, binding)
            is_unsized = binding.key in named.unsized
            admitted = admit_binding(old.binding if old else None, completed.binding, tx.now, unsized=is_unsized)
            rows = (old or BindingState.as_given(admitted.binding)).targets
            wanted = BindingState(admitted.binding, rows, usage.get(binding.workload, {}))
            subjects.append(_Subject(old, wanted, admitted.warnings + completed.warnings))
        yield subjects


class _Overwriter:
    """The work of one transaction."""

    def __init__(self, tx: Transaction, engine: Engine, fleet: Fleet, sight: Sight, actor: str) -> None:
        self._tx, self._engine, self._fleet, self._sight, self._actor = tx, engine, fleet, sight, actor
        self._results: dict[Key, Overwrite] = {}
        self._adopted: list[Binding] = []
        self._possible_dependencies: dict[Key, _Subject] = {}
        """Plain resources whose files say something new. Each is stored only if a placed binding needs it."""
        self._clusters_left: set[str] = set()
        self._clusters_in_use: set[str] = set()

    def take_what_runs(self, subjects: Sequence[_Subject]) -> None:
        queued = queue.queued(self._tx, [subject.wanted.key for subject in subjects])
        writes, entries = [], []
        for subject in subjects:
            new = self._overwritten(subject, is_queued=subject.wanted.key in queued)
            if new is None:
                continue
            before = subject.stored.binding.spec.held if subject.stored else {}
            after = new.binding.spec.held
            writes.append((subject.stored, new))
            entries.append(
                HistoryEntry(new.key, self._tx.now, Cause.ADOPTED, self._actor, "Success", MESSAGE, before, after)
            )
        self._adopted += self._write(writes, entries)

    def bring_dependencies_along(self) -> None:
        """A dependency has no pods to be found by. It goes where its parents now are, and its own ones after it."""
        changed = self._adopted
        for _ in range(_LONGEST_CHAIN):
            keys = sorted(self._concerned_by(changed) | self._possible_dependencies.keys())
            changed = [binding for chunk in chunks(keys, _BINDINGS_A_STEP) for binding in self._follow_parents(chunk)]
            if not changed:
                return

    def outcome(self) -> Overwritten:
        warnings = [cannot_tell(self._sight.stale)] if self._sight.stale else []
        for name in sorted(self._clusters_left - self._clusters_in_use):
            cluster = self._fleet.get(name)
            if cluster and not cluster.maintenance:
                warnings.append(
                    f"none of these workloads runs on {name} any more, but it is open to new replicas; "
                    f"if it was drained, run `placement drain {name}` again"
                )
        return Overwritten(list(self._results.values()), warnings)

    def _overwritten(self, subject: _Subject, *, is_queued: bool) -> BindingState | None:
        """Report on one binding, and give what to store in its place, if anything."""
        wanted = subject.wanted
        if wanted.binding.unreadable:
            self._report(subject, "skipped", warnings=("it cannot be read; give its manifest with -f",))
            return None
        if wanted.binding.spec.extensions.mirrored:
            self._report(subject, "skipped", warnings=("it is mirrored, and has the targets that it has in Karmada",))
            return None
        own = own_part(wanted)
        running = None if wanted.binding.spec.only_follows else running_targets(own, self._sight)
        if running is None:
            self._keep_record(subject)
            return None
        if subject.stored is None:
            self._sight.require_every_listing()
        self._clusters_left |= own.binding.listed.keys() - running.replicas.keys()
        self._clusters_in_use |= {name for name, usage in wanted.usage.items() if usage.replicas}

        # The mark of adoption also stops fail-back and growth to new clusters, so it is not set without need.
        if not subject.is_edited and _stands_as_it_is(own, running, is_queued=is_queued):
            self._report(subject, "unchanged", warnings=subject.warnings + running.doubts)
            return None

        new = as_adopted(own, running, self._tx.now)
        judged = in_best_group(self._engine, self._fleet, new.binding)
        new = replace(new, binding=judged.binding)
        # Later bindings are judged with this one in place, as their workload affinity needs.
        self._fleet.book(new, subject.stored.targets if subject.stored else {})
        doubts = (*running.doubts, *doubts_about_completions(own.binding, new.binding), *self._evictions(running))
        self._report(subject, "adopted", new.binding, (*subject.warnings, *doubts, *judged.warnings))
        return _with_inherited(new, wanted)

    def _keep_record(self, subject: _Subject) -> None:
        """For a binding of which no pod was found."""
        spec = subject.wanted.binding.spec
        if subject.is_edited and not spec.is_workload:
            self._possible_dependencies[subject.wanted.key] = subject
        if subject.stored is None:
            self._report(subject, "skipped", warnings=("no pod of it was found; use apply",))
        elif subject.is_edited:
            self._report(subject, "skipped", warnings=("no pod of it was found, so its record is kept; use apply",))
        elif spec.replica_count:
            self._report(subject, "skipped", warnings=("no pod of it was found, so its record is kept",))
        else:
            self._report(subject, "unchanged")

    def _evictions(self, running: RunningTargets) -> Iterator[str]:
        """Adoption does not hold against a drain, which may have been ended since the record was made."""
        for name in sorted(running.replicas.keys() - running.finished):
            cluster = self._fleet.get(name)
            if cluster and cluster.maintenance == "Draining":
                yield f"{name} is being drained, so the scheduler will move it; `placement uncordon {name}` stops that"

    def _concerned_by(self, changed: Sequence[Binding]) -> set[Key]:
        """The dependencies of these bindings, and those of them that have parents of their own."""
        keys = {binding.key for binding in changed if binding.spec.required_by}
        for chunk in chunks(changed, _BINDINGS_A_STEP):
            keys |= {state.key for each in relatives(self._tx, chunk).values() for state in each.dependencies}
        return keys

    def _follow_parents(self, keys: Sequence[Key]) -> list[Binding]:
        """Bring these dependencies up to date, and give those that changed."""
        tx, stored = self._tx, bindings.states(self._tx, keys)
        subjects = [self._possible_dependencies.get(key) or _Subject(stored[key], stored[key]) for key in keys]
        related = relatives(tx, [subject.wanted.binding for subject in subjects])
        writes, entries = [], []
        for subject in subjects:
            key = subject.wanted.key
            old, parents = stored.get(key), related[key].parents
            state = subject.wanted if self._takes_its_file(subject, parents) else old
            if state is None or state.binding.unreadable:
                continue
            new = following(state, own_part(state), current_parents(state.binding, parents), self._fleet.slots, tx.now)
            if new is not old:
                writes.append((old, new))
                entries.append(Plan(old or state, new, Cause.ADOPTED, self._actor, Wakeups()).history(tx.now))
                self._report_follower(subject, new.binding)
        return self._write(writes, list(filter(None, entries)))

    def _takes_its_file(self, subject: _Subject, parents: Sequence[Binding]) -> bool:
        """Whether a possible dependency has turned out to be one. It then counts as skipped no longer."""
        key, binding = subject.wanted.key, subject.wanted.binding
        is_needed = any(parent.listed and needs(parent, binding) for parent in parents)
        if not (is_needed and key in self._possible_dependencies):
            return False
        del self._possible_dependencies[key], self._results[key]
        return True

    def _write(self, writes: Sequence[bindings.BindingWrite], entries: Sequence[HistoryEntry]) -> list[Binding]:
        """They are queued so that the scheduler brings their conditions and their timers up to date."""
        written = bindings.put(self._tx, writes)
        history.add(self._tx, entries)
        queue.add(self._tx, [binding.key for binding in written], Cause.ADOPTED, self._actor)
        return written

    def _report(
        self,
        subject: _Subject,
        result: Literal["adopted", "unchanged", "skipped"],
        new: Binding | None = None,
        warnings: tuple[str, ...] = (),
    ) -> None:
        self._results[subject.wanted.key] = Overwrite(
            binding=new or (subject.stored or subject.wanted).binding,
            adopted=result == "adopted",
            warnings=warnings,
            result=result,
            before=subject.stored.binding.listed if subject.stored else {},
        )

    def _report_follower(self, subject: _Subject, new: Binding) -> None:
        """What was said of it earlier stays, since it may be changed more than once."""
        earlier = self._results.get(new.key)
        if earlier:
            self._results[new.key] = earlier.replace(binding=new, adopted=True, result="adopted")
        else:
            self._report(subject, "adopted", new, subject.warnings)


def _stands_as_it_is(state: BindingState, running: RunningTargets, *, is_queued: bool) -> bool:
    """Whether the record says what runs, and nothing in it would have the scheduler change that."""
    binding, notes = state.binding, state.binding.status.extensions
    finished = {name for name, row in state.targets.items() if row.finished}
    agrees = running.replicas == binding.spec.held == binding.listed and running.finished == finished
    is_moving = bool(notes.moving or notes.arriving or notes.nomination)
    is_adopted = 0 < notes.adopted_generation == binding.metadata.generation
    awaits_a_decision = binding.fresh or ((is_queued or binding.edited) and not is_adopted)
    return agrees and not (is_moving or awaits_a_decision)


def _with_inherited(new: BindingState, old: BindingState) -> BindingState:
    """With the targets that it has only for its parents' sake, which are for them to take away."""
    held = new.binding.spec.held
    inherited = tuple(name for name in old.binding.status.extensions.inherited if name not in held)
    if not inherited:
        return new
    spec, status = new.binding.spec, new.binding.status
    binding = new.binding.replace(
        spec=spec.with_targets(held | dict.fromkeys(inherited, 0)),
        status=status.replace(extensions=status.extensions.replace(inherited=inherited)),
    )
    return BindingState(binding, {**new.targets, **dict.fromkeys(inherited, Target(0))}, new.usage)
