"""What every measure shares: the options of a run, its scratch folder, and the timed `placement` command."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import orjson

from benchmarks.workload import FEWEST_CLUSTERS, Document, Mix, Workload

PLACEMENT = Path(sys.executable).with_name("placement")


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
        clusters, bindings = self.path(workload, "clusters.json"), self.path(workload, "bindings.json")
        _write_once(clusters, workload.cluster_documents())
        _write_once(bindings, workload.binding_documents())
        return ["-f", clusters, "-f", bindings]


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


def _write_once(path: Path, documents: Iterable[Document]) -> None:
    if not path.exists():
        draft = path.with_suffix(".draft")
        draft.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": list(documents)}))
        draft.replace(path)
