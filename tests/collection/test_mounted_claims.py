"""The bound claims that a workload's pods mount are stored, and outlast the pods. The API server is a real one."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from placement.collector.storage import CLAIM_KIND
from placement.model.inventory import Workload
from placement.store import workloads
from placement.store.db.database import Store
from tests.collection.faulty_proxy import FaultyProxy
from tests.collection.world import World
from tests.released import MEMBER_RULES
from tests.support import objects as kube

DATA = kube.claim("data", bound_to="disk")
WIDGET = "example.com/v1/Widget"


def pod(name, *claims, owner="Widget/web", on="n0"):
    return kube.pod(name, 1, on, owner=owner, volumes=kube.mounts(*claims))


def claims_of(world, name="web", group="example.com", kind="Widget"):
    """None if it has no row."""
    workload = Workload("default", name, group, kind)
    usage = world.read(workloads.usage, [workload]).get(workload)
    return usage and usage["east"].claims


@pytest.fixture
def world(member, database_url, tmp_path):
    """It watches, on the real clock. The proxy ends TLS, whose sockets would still be closing in the next test."""
    member.create_all(kube.node("n0"), kube.volume("disk", "1Gi", phase="Bound"), DATA)
    with closing(FaultyProxy(member)) as proxy, Store.open(database_url) as store:
        east = SimpleNamespace(context=({"server": proxy.url}, {"token": member.token}))
        made = World(store, SimpleNamespace(advance=lambda _: None), tmp_path, east)
        made.until(lambda: made.condition("Watched") == ("True", "Complete"))
        yield made
        made.close()


def test_a_listing_with_the_released_rights_gives_each_owner_its_bound_claims(member, reader):
    template = {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
    member.create_all(
        *(kube.node("n0"), DATA, kube.claim("waiting"), kube.claim("scratch-v", bound_to="other")),
        kube.workload("StatefulSet", "db", owner="Widget/web"),
        pod("db-0", "data", owner="StatefulSet/db"),
        pod("early", "waiting", "absent", owner=None, on=None),
        pod("odd", "no such\x00name", owner=None),
        kube.pod("scratch", 1, "n0", volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": template}}]),
    )
    with member.granting(MEMBER_RULES):
        usage = reader(*member.context).list("", 30, 30).fold.listing().usage
    found = {workload.name: pods.claims for workload, pods in usage.items()}
    assert found == {"db": ("data",), "web": ("data",), "early": (), "odd": (), "scratch": ()}


def test_where_claims_may_not_be_listed_a_pod_that_has_started_tells(member, reader):
    member.create_all(
        kube.node("n0"), DATA, pod("started", "data", owner=None), pod("new", "data", owner=None, on=None)
    )
    with member.refusing("persistentvolumeclaims"):
        fold = reader(*member.context).list("", 30, 30).fold
    assert CLAIM_KIND in fold.faults
    assert {each.name: pods.claims for each, pods in fold.listing().usage.items()} == {"started": ("data",), "new": ()}


def test_a_watch_sees_a_claim_become_bound(member, world):
    late = kube.claim("late")
    member.create_all(late, pod("web-0", "late", on=None))
    world.until(lambda: claims_of(world) == ())
    member.apply({key: value for key, value in kube.claim("late", bound_to="disk").items() if key != "status"})
    member.set_status(late, {"phase": "Bound"})
    world.until(lambda: claims_of(world))
    assert claims_of(world) == ("late",)


def test_a_placed_workloads_claim_outlasts_its_pods_and_the_collector(member, world):
    world.place(api=WIDGET)
    pods = pod("web-0", "data"), pod("unplaced", "data", owner="Widget/other")
    member.create_all(*pods)
    world.until(lambda: claims_of(world) == claims_of(world, "other") == ("data",))

    for each in pods:
        member.delete(each)
    world.until(lambda: claims_of(world, "other") is None)
    assert claims_of(world) == ("data",)

    world.collectors.pop().close()
    member.create(kube.node("n1"))
    world.another("second").collect_all()
    assert ("n1" in world.nodes(), claims_of(world)) == (True, ("data",))


def test_a_watch_forgets_a_claim_that_is_deleted_and_wakes_its_binding(member, world):
    world.place(api=WIDGET)
    only = pod("web-0", "data")
    member.create(only)
    world.until(lambda: claims_of(world))
    member.delete(only)
    world.until(lambda: world.nodes() == {"n0": {}})

    world.queued()
    member.delete(DATA)
    world.until(lambda: claims_of(world) is None)
    assert world.queued() == ["PodsObserved"]
