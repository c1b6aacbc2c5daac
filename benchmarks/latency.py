"""The time from posting a binding to seeing its placed result on a watch, on an otherwise idle daemon."""

import argparse
import json
import math
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

BINDINGS = "/apis/work.karmada.io/v1alpha2/namespaces/default/resourcebindings"
TIERS = ("gold", "silver", "bronze")
STRATEGIES = (
    {"replicaSchedulingType": "Duplicated"},
    {"replicaDivisionPreference": "Weighted"},
    {"weightPreference": {"dynamicWeight": "AvailableReplicas"}},
    {"replicaDivisionPreference": "Aggregated"},
)


def run(clusters: int = 1000, bindings: int = 1000, seed: int = 1, database_url: str = "") -> dict[str, float]:
    """Bindings are posted one after another, each once the last is placed. The database must be empty."""
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        fleet = Path(folder, "fleet.json")
        fleet.write_text(json.dumps([_cluster(index, chance) for index in range(clusters)]))
        with _daemon(fleet, database_url or f"sqlite:///{folder}/placement.db") as port:
            # The first is reported apart: it waits for the scheduler to load the fleet.
            first, *rest = _timings(port, [_binding(index, chance) for index in range(bindings + 1)])
    rest.sort()
    percentiles = {f"p{share}_ms": rest[math.ceil(share * bindings / 100) - 1] for share in (50, 90, 99)}
    return {"clusters": clusters, "bindings": bindings, **percentiles, "max_ms": rest[-1], "first_ms": first}


def _timings(port: int, bindings: list[dict[str, Any]]) -> Iterator[float]:
    with closing(_connection(port)) as posts, closing(_connection(port)) as watch:
        watch.request("GET", f"{BINDINGS}?watch=true")
        events = (json.loads(line)["object"] for line in watch.getresponse())
        for binding in bindings:
            body, name = json.dumps(binding).encode(), binding["metadata"]["name"]
            began = time.perf_counter()
            posts.request("POST", BINDINGS, body, {"Content-Type": "application/json"})
            reply = posts.getresponse()
            created = reply.read()
            if reply.status != 201:
                raise RuntimeError(f"{name} was refused: {created.decode()}")
            decided = next(each for each in events if each["metadata"]["name"] == name and _conditions(each))
            elapsed = time.perf_counter() - began
            if _conditions(decided)["Scheduled"] != "Success" or not decided["spec"]["clusters"]:
                raise RuntimeError(f"{name} was not placed: {decided['status']}")
            yield round(1000 * elapsed, 1)


def _conditions(binding: dict[str, Any]) -> dict[str, str]:
    return {each["type"]: each["reason"] for each in binding.get("status", {}).get("conditions", ())}


def _connection(port: int) -> HTTPConnection:
    return HTTPConnection("127.0.0.1", port, timeout=120)


@contextmanager
def _daemon(fleet: Path, database_url: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("placement"), "serve", "--listen", f"127.0.0.1:{port}", "-f", fleet]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PLACEMENT_")}
    environment |= {"PLACEMENT_DATABASE_URL": database_url, "PLACEMENT_LOG_LEVEL": "warning"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as daemon:
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(port):
                if daemon.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("placement serve did not start")
                time.sleep(0.1)
            yield port
        finally:
            daemon.terminate()


def _is_ready(port: int) -> bool:
    with suppress(OSError), closing(_connection(port)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


def _cluster(index: int, chance: random.Random) -> dict[str, Any]:
    size = {"cpu": 2000, "memory": 8000 * 2**30, "pods": 20000}
    used = chance.uniform(0.1, 0.6)
    kinds = ["Deployment", *(f"Kind{number}" for number in range(59))]
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": f"cluster-{index}", "labels": {"tier": TIERS[index % len(TIERS)]}},
        "spec": {"region": f"region-{chance.randrange(12)}"},
        "status": {
            "conditions": [{"type": kind, "status": "True"} for kind in ("Ready", "CompleteAPIEnablements")],
            "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": kind} for kind in kinds]}],
            "resourceSummary": {"allocatable": size, "allocated": {name: int(size[name] * used) for name in size}},
        },
    }


def _binding(index: int, chance: random.Random) -> dict[str, Any]:
    name, strategy = f"app-{index}", chance.choice(STRATEGIES)
    request = {"cpu": f"{chance.randrange(50, 1000, 25)}m", "memory": f"{chance.randrange(64, 2048, 64)}Mi"}
    spread = strategy is STRATEGIES[0] or chance.random() < 0.25
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {"name": name},
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": name},
            "replicas": chance.randint(4, 30),
            "replicaRequirements": {"resourceRequest": request},
            "placement": {
                "clusterAffinity": {"labelSelector": {"matchLabels": {"tier": chance.choice(TIERS)}}},
                "spreadConstraints": [{"spreadByField": "cluster", "minGroups": 2, "maxGroups": 4}] if spread else [],
                "replicaScheduling": strategy,
            },
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=1000)
    parser.add_argument("--bindings", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database-url", default="", help="an empty database; by default a new SQLite file")
    print(json.dumps(run(**vars(parser.parse_args())), indent=2))
