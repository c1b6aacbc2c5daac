"""Measure `placement` against its targets. Exits with 1 if a program fails or an answer is wrong, not for a miss."""

import argparse
import json
import math
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import httpx

from benchmarks import report
from benchmarks.harness import FailedError, Harness, SkippedError
from benchmarks.measures import MEASURES
from benchmarks.report import Outcome
from benchmarks.workload import Mix, Workload


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if unknown := [name for name in options.measures if name not in MEASURES]:
        parser.error(f"no measure is named {unknown[0]}; choose from {', '.join(MEASURES)}")
    # The user's own settings, above all their database, must not reach the commands that are measured.
    for name in [name for name in os.environ if name.startswith("PLACEMENT_")]:
        del os.environ[name]
    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"--keep {folder}: {error.strerror}")
        harness = Harness(folder, options.scale, options.seed, options.mix, options.karmada_scheduler)
        outcomes = [_run(name, harness) for name in dict.fromkeys(options.measures or MEASURES)]
    print(json.dumps(report.document(harness, outcomes), indent=2) if options.json else report.table(harness, outcomes))
    return int(any(outcome.failed for outcome in outcomes))


def _run(name: str, harness: Harness) -> Outcome:
    print(f"Measuring {name}", file=sys.stderr)
    try:
        return Outcome(name, MEASURES[name].run(harness))
    except SkippedError as error:
        return Outcome(name, skipped=str(error))
    # The test servers fail with AssertionError and RuntimeError. One failure must not lose the other figures.
    except (FailedError, AssertionError, RuntimeError, OSError, httpx.HTTPError) as error:
        return Outcome(name, failed=str(error) or type(error).__name__)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="measures:\n" + "\n".join(f"  {name:17}{measure.summary}" for name, measure in MEASURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help="all of them if none is named")
    add("--scale", type=_scale, default=1.0, help="multiply the numbers of clusters and bindings, for a quick try")
    add("--seed", type=int, default=1)
    add("--mix", type=_mix, default=Mix(), help="shares of Duplicated, equal, dynamic and Aggregated; default 1,1,2,1")
    add("--keep", type=Path, metavar="DIR", help="keep inputs and SQLite databases here, and reuse those it has")
    add("--json", action="store_true", help="print JSON instead of a table")
    add(
        "--karmada-scheduler",
        type=_program,
        default=os.environ.get("KARMADA_SCHEDULER") or None,
        metavar="PATH",
        help="its binary, or set KARMADA_SCHEDULER; kube-apiserver and etcd must be on PATH",
    )
    return parser


def _scale(text: str) -> float:
    try:
        if 0 < (scale := float(text)) < math.inf:
            return scale
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a number above 0")


def _mix(text: str) -> Mix:
    try:
        duplicated, equal, dynamic, aggregated = map(int, text.split(","))
        return Workload(mix=Mix(duplicated, equal, dynamic, aggregated)).mix
    except ValueError:
        raise argparse.ArgumentTypeError("must be four whole numbers such as 1,1,2,1, not all 0") from None


def _program(text: str) -> Path:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return Path(found).resolve()


if __name__ == "__main__":
    sys.exit(main())
