"""What it costs to collect one very large cluster: the whole of `placement sync`, from start-up to the commit."""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.large_member import Members

_PLACEMENT = Path(sys.executable).with_name("placement")
_COUNTS = "SELECT count(*), sum(json_extract(requested, '$.pods')) FROM nodes"


def run(nodes: int = 5000, pods: int = 150_000) -> dict[str, float]:
    """The first collection writes every row. The second finds nothing new."""
    with tempfile.TemporaryDirectory() as scratch, Members(Path(scratch), nodes, pods) as server:
        database = Path(scratch, "placement.db")
        _measure(database, "join", "--kubeconfig", str(server.kubeconfig))
        first = _measure(database, "sync")
        with closing(sqlite3.connect(database)) as connection:
            if (stored := connection.execute(_COUNTS).fetchone()) != (nodes, pods):
                raise RuntimeError(f"the store has {stored} nodes and pods, not {(nodes, pods)}")
        second = _measure(database, "sync")
    sizes = {"nodes": nodes, "pods": pods, "bytes_per_pod": server.bytes_per_pod}
    return sizes | first | {f"unchanged_{name}": value for name, value in second.items()}


def _measure(database: Path, *arguments: str) -> dict[str, float]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PLACEMENT_")}
    environment["PLACEMENT_DATABASE_URL"] = f"sqlite:///{database}"
    began = time.monotonic()
    process = subprocess.Popen([_PLACEMENT, *arguments], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"placement {arguments[0]} exited with status {process.returncode}")
    return {
        "seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_megabytes": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000, help="a multiple of 10")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
