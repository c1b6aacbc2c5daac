"""What it costs a whole `placement serve`, with its default roles and settings, to keep members current."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.harness import FailedError, Harness, placement
from benchmarks.large_member import Members
from benchmarks.member_objects import Document
from benchmarks.processes import cpu_seconds, open_files, peak_megabytes, require_proc, threads, wait
from benchmarks.report import Figure
from placement.settings import Settings
from tests.support.commands import Daemon

_CHANGES_A_SECOND = 20
_WINDOW_SECONDS = 120
"""Twice the time after which every watch is renewed."""
_SETTLING_SECONDS = 10
_SHORTEST_RELIST_SECONDS = 0.75 * Settings.model_fields["relist_interval_seconds"].default

_WATCHED = "SELECT count(*) FROM conditions WHERE type = 'Watched' AND reason = 'Complete'"
_TROUBLES = "SELECT cluster, type, message FROM conditions WHERE status <> 'True' OR reason = 'Partial'"
_PODS_ON = "SELECT name, json_extract(requested, '$.pods') FROM nodes WHERE cluster = ? AND requested <> '{}'"
_READY = "SELECT sum(ready) FROM workloads WHERE cluster = ? AND kind <> 'CronJob'"
_OLDEST = "SELECT max(julianday('now') - julianday(collected_at)) * 86400 FROM cluster_overview"


def large_member(harness: Harness) -> list[Figure]:
    nodes, pods = harness.scaled(5000), 10 * harness.scaled(15_000)
    window = harness.scaled(_WINDOW_SECONDS, least=5)
    with _watching(harness, nodes, pods, count=1) as run:
        run.members.churn(_CHANGES_A_SECOND)
        percent, _ = run.observe(window)
        sums = run.members.churn(0)
        if sums["changes"] < 0.99 * _CHANGES_A_SECOND * window:
            raise FailedError(f"only {sums['changes']} changes were made in {window} s")
        delay = run.seconds_until_stored(sums)
        steady_megabytes = peak_megabytes(run.daemon)
        relisting = run.cost_of_listing_again()
        return [
            Figure(f"{nodes:,} nodes, {pods:,} pods, {_CHANGES_A_SECOND} changes a second", percent, "% of a core"),
            Figure("with the fresh listings spread over their interval", percent + relisting, "% of a core", at_most=5),
            Figure("from the last change to the stored figures", delay, "s", at_most=5),
            Figure("peak memory", steady_megabytes, "MB", at_most=400),
            Figure("peak memory, with a fresh listing beside the watch", peak_megabytes(run.daemon), "MB", at_most=400),
        ]


def quiet_members(harness: Harness) -> list[Figure]:
    count, pods = harness.scaled(300, least=3), 500
    with _watching(harness, nodes=17, pods=pods, count=count) as run:
        revision = run.value("SELECT latest FROM revisions")
        percent, most_threads = run.observe(harness.scaled(_WINDOW_SECONDS, least=5))
        revisions = run.value("SELECT latest FROM revisions") - revision
        age, files = run.value(_OLDEST), open_files(run.daemon)
        relisting = run.cost_of_listing_again()
        return [
            Figure(f"{count} quiet members of {pods} pods", percent, "% of a core"),
            Figure(
                "with the fresh listings spread over their interval", percent + relisting, "% of a core", at_most=25
            ),
            Figure("peak memory", peak_megabytes(run.daemon), "MB", at_most=1000),
            Figure("most threads at once", most_threads, at_most=100),
            Figure("open files", files),
            Figure("new revisions", revisions, at_most=0),
            Figure("age of the oldest figures", age, "s", at_most=120),
        ]


class _Run:
    """A daemon, the members that it watches, and its database."""

    def __init__(self, daemon: Daemon, members: Members, database: sqlite3.Connection, url: str) -> None:
        self.daemon = daemon
        self.members = members
        self._database = database
        self._url = url

    def value(self, query: str, *parameters: str) -> float:
        return self._database.execute(query, parameters).fetchone()[0]

    def observe(self, seconds: float) -> tuple[float, int]:
        """The share of a core that the daemon uses, in percent, and the most threads that it was seen to have."""
        began, before, most_threads = time.monotonic(), cpu_seconds(self.daemon), 0
        while time.monotonic() - began < seconds:
            time.sleep(0.03)
            most_threads = max(most_threads, threads(self.daemon))
        percent = 100 * (cpu_seconds(self.daemon) - before) / (time.monotonic() - began)
        troubles = self._database.execute(_TROUBLES).fetchall()
        if troubles:
            raise FailedError(f"{len(troubles)} conditions are amiss, such as {troubles[0]}")
        return percent, most_threads

    def seconds_until_stored(self, sums: Document) -> float:
        """Fails unless every member's pods on each node, and its Ready pods, come to be the server's own sums."""
        names = [name for (name,) in self._database.execute("SELECT name FROM clusters")]

        def is_right(name: str) -> bool:
            pods_on = dict(self._database.execute(_PODS_ON, [name]))
            return pods_on == sums["pods_on"] and self.value(_READY, name) == sums["ready"]

        began = time.monotonic()
        wait(self.daemon, "store the right figures", lambda: all(map(is_right, names)))
        return time.monotonic() - began

    def cost_of_listing_again(self) -> float:
        """`sync` makes the daemon list afresh. Returns the percent of a core that doing so at intervals adds."""
        before = cpu_seconds(self.daemon)
        placement("sync", database_url=self._url)
        seconds = cpu_seconds(self.daemon) - before
        self.seconds_until_stored(self.members.churn(0))
        return 100 * seconds / _SHORTEST_RELIST_SECONDS


@contextmanager
def _watching(harness: Harness, nodes: int, pods: int, count: int) -> Iterator[_Run]:
    """Gives a daemon that has listed every member and watches it."""
    require_proc()
    folder = Path(tempfile.mkdtemp(prefix="watching-", dir=harness.folder))
    url = f"sqlite:///{folder / 'placement.db'}"
    with Members(folder, nodes, pods, count) as members:
        placement("join", "--kubeconfig", members.kubeconfig, database_url=url)
        daemon = Daemon(log=folder / "daemon.log", env={"PLACEMENT_DATABASE_URL": url})
        try:
            with closing(sqlite3.connect(folder / "placement.db")) as database:
                run = _Run(daemon, members, database, url)
                wait(daemon, "watch every member", lambda: run.value(_WATCHED) == count)
                run.seconds_until_stored(members.churn(0))
                time.sleep(harness.scaled(_SETTLING_SECONDS, least=1))
                yield run
        finally:
            daemon.stop()
