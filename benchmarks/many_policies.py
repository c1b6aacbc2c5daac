"""What a label that no policy reads costs a scheduler on SQLite, timed inside the process."""

import statistics
import time
from contextlib import closing
from dataclasses import replace

from benchmarks import stored
from benchmarks.daemon import full_store
from benchmarks.harness import FailedError, Harness, placement, write_once
from benchmarks.report import Figure
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store.db.database import Store

_EDITS = 5


def unrelated_label(harness: Harness) -> list[Figure]:
    policies = harness.scaled(2500)
    workload = replace(harness.workload(bindings=4 * 2500), policy_count=policies)
    database = full_store(harness, workload)
    url, timings = f"sqlite:///{database}", []
    with closing(Store.open(url)) as store, closing(StoredScheduler(store, Settings(), "benchmark")) as scheduler:
        scheduler.settle()
        before = stored.revision_of_bindings(database)
        for index, cluster in zip(range(_EDITS), workload.cluster_documents(), strict=False):
            metadata = cluster["metadata"] | {"labels": cluster["metadata"]["labels"] | {"cost-centre": "4711"}}
            edit = write_once(harness.path(workload, f"edit-{index}.json"), [cluster | {"metadata": metadata}])
            placement("apply", "-f", edit, database_url=url)
            began = time.perf_counter()
            while scheduler.step():
                pass
            timings.append(time.perf_counter() - began)
        if stored.revision_of_bindings(database) != before:
            raise FailedError("a label that no policy reads changed a binding")
    first, *later = timings
    return [
        Figure(f"an unrelated label edit, {policies:,} policies, {workload.size}: the first", first, "s"),
        Figure(f"median of the next {len(later)}", statistics.median(later), "s", at_most=0.1),
    ]
