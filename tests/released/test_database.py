"""A database that the first release wrote opens whole, and upgrading moves no workload."""

import itertools
import json
from collections import Counter

import pytest

from placement.model.federated_quota import OVERALL, Scope
from placement.model.quota_accounts import Holding
from placement.service.sync import sync
from placement.settings import Settings
from placement.store import bindings, wakeups
from placement.store.db.database import Store
from tests.api.serving import ALL_BINDINGS, ARGO, BINDINGS, CLUSTERS, WORK, Api, bearer
from tests.builders import quota
from tests.released import MEMBER_RULES, RECORDED, database
from tests.support.clock import Clock
from tests.support.kube import ROLE
from tests.support.live import Live

AFTERWARDS = json.loads((RECORDED / "afterwards.json").read_text())
MEMBERS = json.loads((RECORDED / "members.json").read_text())
READER, SHOP_WRITER, REVOKED = (bearer(f"plc_example-{name}") for name in ("reader", "shop", "revoked"))

# The schema's version, and a hint about what wakes a binding, which a migration works out again.
REWRITTEN = {("alembic_version", "version_num"), ("bindings", "extends")}


@pytest.fixture
def clock():
    return Clock(database.STOPPED_AT)


@pytest.fixture
def api(upgraded_url):
    served = Api(upgraded_url, require_tokens=True)
    yield served
    served.shut_down()


def contents(url, columns):
    found = {}
    for relation, names in columns.items():
        kept = ", ".join(f'"{name}"' for name in names if (relation, name) not in REWRITTEN)
        if kept:
            found[relation] = Counter(database.query(url, f"SELECT {kept} FROM {relation}"))
    return found


def includes(served, stored):
    """Whether every stored field is served, at any depth."""
    if isinstance(stored, dict):
        return all(key in served and includes(served[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(served) == len(stored) and all(map(includes, served, stored))
    return served == stored


def test_the_recorded_fleet_is_in_the_middle_of_everything(sqlite_url):
    database.restore(sqlite_url)
    for rows in (
        "queue",
        "reservations",
        "unscheduled_bindings",
        "workloads WHERE finished",
        "targets WHERE state = 'Nominated'",
        "placements WHERE state = 'Draining' AND cluster = 'west'",
        "decision_history WHERE cause = 'Preempted'",
        "bindings WHERE document LIKE '%\"Overcommitted\"%'",
        "bindings WHERE document LIKE '%\"EvictionBlocked\"%'",
        "bindings WHERE document LIKE '%\"minReplicas\"%'",
        "inventories WHERE cluster = 'east' AND document LIKE '%limits.cpu%' AND document LIKE '%fast%'",
    ):
        assert database.query(sqlite_url, f"SELECT 1 FROM {rows}"), rows


def test_db_upgrade_keeps_every_row_and_every_answer_of_a_view(database_url, operator):
    database.restore(database_url)
    columns = database.columns(database_url, "table") | database.columns(database_url, "view")
    before = contents(database_url, columns)
    operator.run("db", "upgrade")
    assert operator.sql("SELECT version_num FROM alembic_version") != [("0001",)]
    assert contents(database_url, columns) == before


def test_every_object_is_served_as_it_was_stored_and_consumers_get_the_same_targets(upgraded_url, api):
    paths = (CLUSTERS, ALL_BINDINGS, f"{WORK}/clusterresourcebindings")
    served = {item["metadata"]["name"]: item for path in paths for item in api.get(path).json()["items"]}
    stored = "SELECT name, document FROM clusters UNION ALL SELECT name, document FROM bindings"
    documents = {name: json.loads(document) for name, document in database.query(upgraded_url, stored)}
    assert served.keys() == documents.keys()
    assert [name for name, document in documents.items() if not includes(served[name], document)] == []

    for name in ("web", "graceful", "batch", "grown"):
        reply = api.post(ARGO, json={"input": {"parameters": {"namespace": "default", "binding": name}}})
        listed = ["{cluster}={replicas} {state}".format(**each) for each in reply.json()["output"]["parameters"]]
        assert listed == AFTERWARDS["stored"][name]


def test_tokens_keep_their_rights_and_no_more(api):
    cart = f"{WORK}/namespaces/shop/resourcebindings/cart"
    relabel = {"metadata": {"labels": {"tier": "gold"}}}
    assert api.get(cart, headers=READER).status_code == 200
    assert api.merge(cart, relabel, READER).status_code == 403
    assert api.merge(cart, relabel, SHOP_WRITER).status_code == 200
    assert api.get(BINDINGS, headers=SHOP_WRITER).status_code == 403
    assert api.get(cart, headers=REVOKED).status_code == 401


def test_a_watch_resumes_from_before_the_upgrade_and_goes_on_to_new_writes(upgraded_url, api):
    logged = "SELECT event, name, revision FROM revision_log WHERE kind = 'ResourceBinding' ORDER BY revision"
    first, *missed = database.query(upgraded_url, logged)
    assert api.merge(f"{BINDINGS}/web", {"metadata": {"labels": {"tier": "gold"}}}).status_code == 200
    with api.watch(ALL_BINDINGS, READER, resourceVersion=first[2], timeoutSeconds=30) as events:
        *old, new = itertools.islice(events, len(missed) + 1)
    about = [(event["type"], event["object"]["metadata"]) for event in old]
    assert [(kind, metadata["name"], int(metadata["resourceVersion"])) for kind, metadata in about] == missed
    assert new["object"]["metadata"]["labels"] == {"tier": "gold"}


def test_the_scheduler_goes_on_as_the_released_one_would_have(upgraded_url, clock):
    with Store.open(upgraded_url, clock=clock) as store:
        assert database.run_scheduler(upgraded_url, Live(store, clock)) == AFTERWARDS["scheduler"]
    assert database.query(upgraded_url, "SELECT * FROM pending_bindings") == []


@pytest.mark.parametrize("rules", [MEMBER_RULES, ROLE["rules"]], ids=["released rights", "present rights"])
def test_sync_reads_the_members_anew_and_goes_on_as_the_released_one_would_have(upgraded_url, clock, members, rules):
    east, west = members(2)
    joined = {"east": east, "west": west}
    for name, member in joined.items():
        member.create_all(*MEMBERS["at first"][name])
    database.point_at(upgraded_url, joined)
    with east.granting(rules), west.granting(rules), Store.open(upgraded_url, clock=clock) as store:
        happened = database.run_sync(upgraded_url, lambda: sync(store, Settings()), clock, joined, MEMBERS["later"])
    assert happened == AFTERWARDS["sync"]


def test_what_the_released_bindings_hold_counts_against_a_new_quota(upgraded_url, api):
    with api.store.read() as tx:
        served = [state.binding for key, state in bindings.states(tx, wakeups.of_all(tx)).items() if key.namespace]
    for namespace in sorted({each.key.namespace for each in served}):
        api.apply(quota(namespace=namespace, cpu=1, pods=1))
        holdings = [Holding.of(each) for each in served if each.key.namespace == namespace]
        cpu, pods = (sum(each.units(Scope(OVERALL, name)) for each in holdings) for name in ("cpu", "pods"))
        its_rows = f"SELECT used FROM quota_usage WHERE namespace = '{namespace}' ORDER BY resource"
        assert pods > 0
        assert [used for (used,) in database.query(upgraded_url, its_rows)] == [cpu / 1000, pods]
