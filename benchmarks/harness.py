"""What every measure shares: the options of a run, its scratch folder, and the timed `placement` command."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import orjson

from benchmarks.workload import FEWEST_CLUSTERS, Document, Mix, Workload

PLACEMENT = Path(sys.executable).with_name("placement")
_BINDINGS_A_FILE = 100_000
"""Many more would pass the limit on the size of a file."""


class FailedError(Exception):
    """A program failed or gave a wrong answer, so the measure has no figure."""


class SkippedError(Exception):
    """Something that the measure needs is missing."""


class Timing(NamedTuple):
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Harness:
    folder: Path
    scale: float = 1
    seed: int = 1
    mix: Mix = Mix()  # noqa: RUF009  A named tuple is immutable.
    karmada_scheduler: Path | None = None

    def scaled(self, count: int, least: int = 10) -> int:
        return max(least, round(count * self.scale))

    def workload(self, clusters: int = 1000, bindings: int = 20_000, nodes: int = 0) -> Workload:
        return Workload(self.scaled(clusters, FEWEST_CLUSTERS), self.scaled(bindings), nodes, self.seed, self.mix)

    def path(self, workload: Workload, name: str) -> Path:
        (folder := self.folder / workload.name).mkdir(exist_ok=True)
        return folder / name

    def files(self, workload: Workload) -> list[str | Path]:
        """The `-f` arguments for a workload. Files that are there already are used again."""
        arguments: list[str | Path] = [
            "-f",
            write_once(self.path(workload, "clusters.json"), workload.cluster_documents()),
        ]
        bindings = workload.binding_documents()
        for start in range(0, workload.bindings, _BINDINGS_A_FILE):
            path = self.path(workload, f"bindings-from-{start}.json")
            arguments += ["-f", write_once(path, list(islice(bindings, _BINDINGS_A_FILE)))]
        return arguments


def placement(*arguments: str | Path, output: Path = Path(os.devnull), database_url: str = "") -> Timing:
    """The whole command, from start to exit. Any status but 0 is a failure."""
    command = [sys.executable, "-I", Path(__file__).with_name("stopwatch.py"), output, PLACEMENT, *arguments]
    environment = os.environ | ({"PLACEMENT_DATABASE_URL": database_url} if database_url else {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    status, *figures = done.stdout.split() or ["unknown"]
    if status != "0":
        raise FailedError(f"placement {arguments[0]} exited with status {status}: {done.stderr[-2000:].strip()}")
    return Timing(*map(float, figures))


def require(*programs: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        raise SkippedError(f"not on PATH: {', '.join(missing)}")


def write_once(path: Path, documents: Iterable[Document]) -> Path:
    if not path.exists():
        draft = path.with_suffix(".draft")
        draft.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": list(documents)}))
        draft.replace(path)
    return path
