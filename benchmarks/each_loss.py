"""`placement simulate --each cluster` on a SQLite store."""

import orjson

from benchmarks.checks import check_replicas
from benchmarks.daemon import full_store
from benchmarks.harness import FailedError, Harness, placement
from benchmarks.report import Figure


def each_loss(harness: Harness) -> list[Figure]:
    workload = harness.workload(clusters=200, bindings=1000)
    url, output = f"sqlite:///{full_store(harness, workload)}", harness.path(workload, "simulated.json")
    timing = placement("simulate", "--each", "cluster", "-o", "json", output=output, database_url=url)

    bindings = {binding["metadata"]["name"]: binding for binding in workload.binding_documents()}
    simulations = orjson.loads(output.read_bytes())["items"]
    if len(simulations) != workload.clusters:
        raise FailedError(f"{len(simulations):,} losses were played, and not {workload.clusters:,}")
    moves = 0
    for simulation in simulations:
        lost = simulation["scenario"].split()[-1]
        for change in simulation.get("changes", ()):
            if lost in change["after"]:
                raise FailedError(f"{change['name']} stays on {lost}, which is lost")
            check_replicas(bindings[change["name"]], change["after"])
            moves += 1
    return [Figure(f"{workload.size}, {moves:,} moves in all", timing.seconds, "s", at_most=4)]
