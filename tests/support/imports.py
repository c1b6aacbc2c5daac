"""Seeded imports of new bindings, and what a store holds after one."""

import random
import re

from sqlalchemy import text

from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    attached,
    binding,
    cluster,
    groups,
    needing,
    node,
    on_only,
    quota,
    spread,
)

EVICTING = {"key": "repairs", "effect": "NoExecute"}
FOR_A_TIME = {"clusterTolerations": [{"key": "repairs", "operator": "Exists", "tolerationSeconds": 300}]}
FAILS_OVER = {"cluster": {}, "application": {"decisionConditions": {"tolerationSeconds": 60}}}

STORED = (
    "SELECT name, document, state, waits_for, extends, review_at, lacks FROM bindings ORDER BY namespace, name",
    "SELECT b.name, t.* FROM targets t JOIN bindings b ON b.id = t.binding_id ORDER BY b.name, t.cluster",
    "SELECT name, cause, actor, reason, message, targets_before, targets_after FROM history ORDER BY id",
    "SELECT revision, event, kind, name FROM revision_log ORDER BY revision",
    "SELECT * FROM queue",
)


def rows(store, query):
    with store.read() as tx:
        return [tuple(row) for row in tx.execute(text(query))]


def all_stored(store):
    """With no uids."""
    return [re.sub(r'"uid":"[-\w]+"', "", repr(row)) for query in STORED for row in rows(store, query)]


def timeless(lines):
    return [re.sub(r"\d{4}-\d\d-\d\d[ T][\d:.]+|datetime\([\d, ]+", "", line) for line in lines]


def fleet():
    with_nodes = cluster("n", inventory={"nodes": [node("n1", 30), node("n2", 45)]})
    return [cluster("a", 150), cluster("b", 100), cluster("t", 90, taints=[EVICTING]), with_nodes]


def ordinary(rng, name):
    strategy = rng.choice([EQUAL, DYNAMIC, AGGREGATED, DUPLICATED])
    fields = rng.choice([{}, {"failover": FAILS_OVER}, {"placement": {"spreadConstraints": [spread("cluster", 1, 2)]}}])
    return binding(name, rng.randint(1, 3), 1, strategy, **fields)


def unusual(rng, name):
    fields = [
        {"placement": FOR_A_TIME},
        {"placement": on_only("nowhere")},
        {"placement": {"clusterAffinities": groups("x", "b")}},
        {"placement": {"clusterAffinities": groups("x", "b")}, "extensions": {"failBack": {"afterSeconds": 60}}},
        {"workloadAffinityGroups": {"antiAffinityGroup": "apart"}},
        {"suspension": {"scheduling": True}},
        {"namespace": "capped"},
        {"on": {"a": 1}},
        needing("conf"),
    ]
    return binding(name, rng.choice([0, 1, 2, 2, 500]), 1, rng.choice([EQUAL, DUPLICATED]), **rng.choice(fields))


def an_import(seed, unusual_share):
    rng = random.Random(seed)
    new = [(unusual if rng.random() < unusual_share else ordinary)(rng, f"app-{number:02}") for number in range(70)]
    return [*fleet(), quota(namespace="capped", cpu=3), *new, attached("conf")]
