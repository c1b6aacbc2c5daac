"""Keeps joined clusters collected: holds a share of them, begins the reads that are due, and stores what they found."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime

from placement.collection.held import HeldMember
from placement.collection.reads import MemberReads
from placement.collection.sharing import CollectorLease, Roster
from placement.collection.watched import WatchedMember
from placement.collection.writing import LostError
from placement.model.errors import UnavailableError
from placement.settings import Settings
from placement.store import members
from placement.store.db.database import Store

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_CLOSE_SECONDS = 5
_NOT_STORED = "the figures could not be stored; see the collector's log"


class Collector:
    """`holder` must differ between processes. Use one either for `tick` or for `collect_all`."""

    def __init__(self, store: Store, settings: Settings, holder: str) -> None:
        self._store = store
        self._settings = settings
        self._stop = threading.Event()
        self._lease = CollectorLease(store, holder, settings.lease_seconds)
        self._reads = MemberReads(settings, self._stop)
        self._held: dict[str, HeldMember] = {}
        self._turn = threading.Lock()
        """Keeps `close`, which may come from another thread, out of a step that is under way."""

    @property
    def busy(self) -> set[str]:
        """The clusters that are being probed or listed."""
        return {name for name, held in self._held.items() if held.is_busy}

    def tick(self) -> None:
        """Store what has come in, keep the lease and a fair share, and begin what is due. It waits for no member."""
        with self._turn:
            if self._stop.is_set():
                return
            self._lease.takes_a_share = True
            roster = self._survey()
            if self._lease.is_due(roster.now):
                self._store_quiet_members(roster.now)
            self._store_outcomes(roster.now)
            self._keep_share(roster)
            self._begin_probes(roster.now)

    def collect_all(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Probe and list every joined cluster once. A collector that holds one is asked to, and waited for."""
        roster = self._survey()
        began, waiting = roster.now, set(roster.members)
        total = len(waiting)
        asked: set[str] = set()
        while waiting:
            with self._turn:
                began = min(began, roster.now)  # The clock may have been set back.
                waiting &= roster.members.keys()
                waiting -= self._finish_own(roster.now)
                waiting -= {name for name in asked - self._held.keys() if _was_listed(roster.members.get(name), began)}
                asked |= self._read_or_ask(roster, waiting - self._held.keys(), asked)
            if progress:
                progress(total - len(waiting), total)
            if waiting and self._stop.wait(_POLL_SECONDS):
                return
            roster = self._survey()

    def close(self) -> None:
        """Reads and watches under way are dropped, their credential plugins are ended, and the lease is given up."""
        self._stop.set()
        self._reads.close()
        # A commit may be stuck on the database. The lease then runs out by itself.
        has_turn = self._turn.acquire(timeout=_CLOSE_SECONDS)
        try:
            self._let_go(list(self._held))
            if has_turn:
                self._reads.close()
                with suppress(UnavailableError):
                    self._lease.give_up()
        finally:
            if has_turn:
                self._turn.release()

    def _survey(self) -> Roster:
        """Read the members, and let go of those that are no longer ours."""
        self._reads.advance()
        with self._store.read() as tx:
            roster = Roster.read(tx)
        for name, held in list(self._held.items()):
            row = roster.members.get(name)
            if row and row.holder == self._lease.holder:
                held.writer.row = row
            else:
                self._let_go([name])
        return roster

    def _store_outcomes(self, now: datetime) -> Exception | None:
        """One member's trouble holds up no other. Returns the last error that was not an outage."""
        failure = None
        for name, held in list(self._held.items()):
            if self._stop.is_set():
                break
            try:
                held.store(now)
            except LostError:
                self._let_go([name])
            except UnavailableError:
                raise
            except Exception as error:
                failure = error
                logger.exception("A collection was not stored", extra={"cluster": name})
                with suppress(Exception):  # The same fault may well stop this too, and it has been logged.
                    held.start_over(now)
                    held.mark_stale(_NOT_STORED)
        return failure

    def _store_quiet_members(self, now: datetime) -> None:
        """Renew the lease, and in the same write note the times of all probes and watches that found nothing new."""
        probed = {name for name, held in self._held.items() if held.probed_at not in (None, held.row.probed_at)}
        unchanged = {
            name: held.watched
            for name, held in self._held.items()
            if held.watched and held.watched.is_due_as_unchanged(now)
        }
        try:
            self._write_times(probed, unchanged)
        except UnavailableError:
            raise
        except Exception:
            if not unchanged:
                raise
            # It is not known whose fault it was. Each is stored on its own next, and that finds and logs the cause.
            for watched in unchanged.values():
                watched.watch.fold.unstored()

    def _write_times(self, probed: set[str], unchanged: Mapping[str, WatchedMember]) -> None:
        with self._lease.write() as tx:
            rows = self._lease.ours(tx, probed | unchanged.keys())
            for name in rows.keys() & probed:
                rows[name] = rows[name]._replace(probed_at=self._held[name].probed_at)
            for name in rows.keys() & unchanged.keys():
                rows[name] = unchanged[name].record_unchanged(tx, rows[name])
            members.put(tx, *rows.values())
        for name, row in rows.items():
            self._held[name].writer.row = row
            if name in unchanged:
                unchanged[name].committed()

    def _keep_share(self, roster: Roster) -> None:
        """Hand over the members beyond our share, for a daemon that has come, or take free ones up to it."""
        holder = self._lease.holder
        room = roster.share_of(holder) - len(self._held)
        if room < 0:
            surplus = sorted(self._held)[room:]
            self._lease.release(surplus)
            self._let_go(surplus)
            return
        free = [name for name in roster.members if name not in self._held and roster.is_open_to(holder, name)]
        # Some may name us already, after a restore or a commit that seemed to fail. No one else would take those, so
        # they are taken even beyond our share, and the next tick hands the surplus over.
        in_our_name = {name for name in free if roster.members[name].holder == holder}
        free.sort(key=lambda name: name not in in_our_name)
        taken = self._take(free[: max(room, len(in_our_name))], once=False)
        for place, held in enumerate(taken):
            held.bring_forward(place / len(taken))

    def _begin_probes(self, now: datetime) -> None:
        due = sorted((held for held in self._held.values() if held.is_due(now)), key=lambda held: held.turn(now))
        for held in due[: self._reads.room_for_probes]:
            held.probe(now)

    def _finish_own(self, now: datetime) -> set[str]:
        """For `collect_all`: store what has come in, and release the members that are done. Returns their names."""
        if self._held and self._lease.is_due(now):
            self._store_quiet_members(now)
        failure = self._store_outcomes(now)
        if failure:
            raise failure
        done = self._held.keys() - self.busy
        self._lease.release(done)
        self._let_go(done)
        return done

    def _read_or_ask(self, roster: Roster, names: set[str], asked: set[str]) -> set[str]:
        """For `collect_all`: begin on those that are free, and ask the holders of the others. Returns those."""
        free = sorted(name for name in names if roster.is_open_to(self._lease.holder, name))
        for held in self._take(free[: self._reads.room_for_probes], once=True):
            held.probe(roster.now)

        # A listing that was under way when we asked takes the request with it, and began too early to count.
        elsewhere = names.difference(free)
        to_ask = {name for name in elsewhere if name not in asked or roster.members[name].listed_at}
        if to_ask or (elsewhere and self._lease.is_due(roster.now)):
            with self._lease.write() as tx:  # Renewing also cuts short a dead holder's lease that lies ahead.
                members.ask_for_listing(tx, to_ask)
        return to_ask

    def _take(self, names: Collection[str], *, once: bool) -> list[HeldMember]:
        taken = [
            HeldMember(row, self._settings, self._lease, self._reads, once=once) for row in self._lease.claim(names)
        ]
        self._held.update((held.row.cluster, held) for held in taken)
        return taken

    def _let_go(self, names: Collection[str]) -> None:
        for name in names:
            held = self._held.pop(name, None)
            if held:
                held.close()


def _was_listed(member: members.Member | None, since: datetime) -> bool:
    return member is not None and member.listed_at is not None and member.listed_at >= since
