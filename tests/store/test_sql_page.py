"""docs/sql.md lists the views as they are, and its queries give the right answers on both databases."""

import re

import psycopg
import pytest
from sqlalchemy import inspect, text

from placement.service import objects
from placement.service.sync import sync
from placement.store import tables
from placement.store.db.database import Store
from tests.builders import binding, cluster, weights
from tests.support.programs import ROOT

PAGE = (ROOT / "docs" / "sql.md").read_text()
VIEWS = {
    view: re.findall(r"`(\w+)`", columns)
    for view, columns in re.findall(r"^\| `([a-z_]+)` \| [^|]+ \| (`.+) \|$", PAGE, re.M)
}

# The leading columns of the answer to each question.
ANSWERS = {
    "Where does a workload run?": [("eu", 3, "Active"), ("us", 1, "Active")],
    "What is not placed, and why?": [("shop", "huge", "Unschedulable")],
    "Which production clusters have the most CPU left?": [("us", 16, 1, 0.5, 14.5), ("eu", 8, 0, 2.5, 5.5)],
    "What is the most CPU that one node of each cluster has free?": [("eu", 3.5)],
    "Which clusters do not serve a kind?": [("lab",), ("us",)],
    "Which clusters need attention?": [("lab", "Ready")],
    "Which workloads run in one region only?": [("shop", "db", "europe")],
    "Which targets hold CPU that no pod uses yet?": [
        ("shop", "db", "eu", 1),
        ("shop", "web", "eu", 1.5),
        ("shop", "web", "us", 0.5),
    ],
    "What changed last, and who asked for it?": [
        ("huge", "Created", "ann", "{}", "{}"),
        ("db", "Created", "ann", "{}", '{"eu":1}'),
        ("web", "Created", "ann", "{}", '{"eu":3,"us":1}'),
    ],
    "What does each team's share of the fleet cost an hour?": [("shop", 5)],
    "When was each cluster down, and when did it come back?": [("lab",)],
}


def test_every_view_is_listed_with_its_columns(store):
    with store.read() as tx:
        found = inspect(tx.connection)
        assert {
            view: [column["name"] for column in found.get_columns(view)] for view in found.get_view_names()
        } == VIEWS


def test_each_example_answers_its_question(store, settings):
    prod, apis = {"env": "prod"}, ["apps/v1/Deployment", "cert-manager.io/v1/Certificate"]
    fleet = [
        cluster("eu", 8, labels=prod, region="europe", apis=apis, extensions={"prices": {"cpu": "2"}}),
        cluster("us", 16, 1, labels=prod, region="america"),
        cluster("lab", 4, ready=False),
    ]
    work = [
        binding("web", 4, "500m", weights(eu=3, us=1), namespace="shop", match=prod),
        binding("db", 1, 1, namespace="shop", placement={"clusterAffinity": {"clusterNames": ["eu"]}}),
        binding("huge", 1, 100, namespace="shop", match=prod),
    ]
    objects.apply(store, settings, fleet + work, "ann")
    sync(store, settings)

    examples = dict(re.findall(r"^([^\n]+)\n\n```sql\n(.*?)```", PAGE, re.M | re.S))
    assert examples.keys() == ANSWERS.keys()
    node = {"cluster": "eu", "name": "n", "ready": True, "cordoned": False, "labels": "{}", "taints": "[]"}
    with store.write() as tx:
        tx.insert_many(tables.nodes, [node | {"allocatable": '{"cpu":4000}', "requested": '{"cpu":500}'}])
        for question, query in examples.items():
            wanted = ANSWERS[question]
            assert [row[: len(wanted[0])] for row in tx.execute(text(query))] == wanted, question


def test_the_read_only_role_reads_every_view_and_no_table(postgres_url):
    Store.open(postgres_url).close()
    with psycopg.connect(postgres_url) as connection:
        connection.execute(re.search(r"```pgsql\n(.*?)```", PAGE, re.S)[1])
        connection.execute("SET ROLE placement_reader")
        for view in VIEWS:
            assert connection.execute(f"SELECT * FROM {view}").fetchall() == []
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("SELECT * FROM tokens")
        connection.rollback()
