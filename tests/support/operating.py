"""What an operator does with the `placement` command and with SQL, against one database."""

import itertools
import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import psycopg

from tests.builders import binding
from tests.support.forked import output_of
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually

QUICK = {
    "probe_interval_seconds": 0.3,
    "listing_interval_seconds": 1,
    "ready_threshold_seconds": 1,
}


class Operator:
    """Each command is a new process, and one that fails fails the test."""

    def __init__(self, database_url: str, folder: Path, daemon) -> None:
        self.kubeconfig = folder / "fleet.kubeconfig"
        self._url, self._daemon = database_url, daemon
        self._markers = itertools.count()

    def run(self, *args, objects=()) -> str:
        """`objects`, as models or documents, go to standard input."""
        items = [each if isinstance(each, dict) else each.document() for each in objects]
        given = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        files = ("-f", "-") if items else ()
        return output_of([*args, *files], _environment(database_url=self._url), given)

    def json(self, *args, objects=()):
        return json.loads(self.run(*args, "-o", "json", objects=objects))

    def join(self, **members) -> None:
        """Join each member under its keyword, with the collector's rights."""
        write_kubeconfig(self.kubeconfig, {name: member.context for name, member in members.items()})
        self.run("join", "--kubeconfig", self.kubeconfig)

    def apply(self, *objects) -> None:
        self.run("apply", objects=objects)

    def sync(self, *objects) -> dict[str, dict[str, int]]:
        """Apply the objects, run `sync`, and give the placements."""
        if objects:
            self.apply(*objects)
        self.run("sync")
        return self.placements()

    def serve_with_defaults(self):
        return self._daemon(env=_environment(database_url=self._url))

    def serve(self, **settings):
        """Start a daemon that probes and lists far more often than by default."""
        return self._daemon(env=_environment(database_url=self._url, **QUICK | settings))

    def sql(self, query: str) -> list[tuple]:
        if self._url.startswith("sqlite:///"):
            connection = sqlite3.connect(self._url.removeprefix("sqlite:///"))
        else:
            connection = psycopg.connect(self._url)
        with closing(connection):
            return connection.execute(query).fetchall()

    def placements(self, state: str = "Active") -> dict[str, dict[str, int]]:
        """Binding to cluster to replicas, from the view. A binding with no target is left out."""
        found = defaultdict(dict)
        for name, cluster, replicas, its_state in self.sql("SELECT binding, cluster, replicas, state FROM placements"):
            if its_state == state:
                found[name][cluster] = replicas or 0
        return dict(found)

    def reasons(self, condition: str = "Ready") -> dict[str, str]:
        """Each cluster's reason for one condition."""
        rows = self.sql("SELECT cluster, type, reason FROM cluster_conditions")
        return {cluster: reason for cluster, kind, reason in rows if kind == condition}

    def settle(self) -> None:
        """Wait until the daemon has acted on all that is stored, as it does before it decides a newer binding."""
        nowhere = {"clusterAffinity": {"clusterNames": ["nowhere"]}}
        self.apply(binding(f"marker-{next(self._markers)}", placement=nowhere))
        eventually(lambda: not self.sql("SELECT cause FROM queue"))

    def moves(self) -> list[tuple]:
        """Every change of targets since a binding was first placed."""
        changed = "targets_before <> targets_after AND targets_before <> '{}'"
        return self.sql(f"SELECT binding, cause FROM decision_history WHERE {changed} ORDER BY decided_at, binding")


def _environment(**settings) -> dict[str, object]:
    return {f"PLACEMENT_{name.upper()}": value for name, value in settings.items()}
