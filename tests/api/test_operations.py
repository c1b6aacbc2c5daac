"""The route behind `--server`: who may ask for what, and that no request holds up the others."""

import asyncio
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from placement.api import heavy, limits, operations
from placement.api.answering import Answer
from placement.api.turns import Turns
from placement.operations.registry import OPERATIONS
from placement.service import maintenance
from placement.service.access import Caller
from tests.api.serving import BINDINGS, bearer
from tests.builders import binding, cluster
from tests.support.programs import eventually

WEB, THEIRS = ["default", "web"], [binding("web", 1).document()]
ANYONE, TEAM, FLEET_READER, WRITER, FLEET_WRITER, ADMIN = range(6)
REQUESTS = {
    "greet": (ANYONE, {}),
    "read-health": (ANYONE, {}),
    "list-sets": (ANYONE, {}),
    "read-history": (TEAM, {"key": WEB}),
    "find-by-resource": (TEAM, {"namespace": "default", "name": "web"}),
    "name-as-stored": (TEAM, {"objects": THEIRS}),
    "read-set": (TEAM, {"name": "shop", "namespace": "default"}),
    "explain": (TEAM, {"key": WEB}),
    "decide": (TEAM, {"binding": THEIRS[0]}),
    "foresee-warnings": (TEAM, {"objects": THEIRS}),
    "simulate": (TEAM, {"objects": THEIRS}),
    "simulate-reschedule": (TEAM, {"keys": [WEB]}),
    "preview-rebalance": (TEAM, {"scope": {"namespace": "default"}}),
    "export": (FLEET_READER, {}),
    "follow-drain": (FLEET_READER, {"clusters": ["a"]}),
    "read-once-decided": (FLEET_READER, {"keys": [WEB]}),
    "list-dropped-steps": (FLEET_READER, {}),
    "apply": (WRITER, {"objects": THEIRS, "dryRun": True}),
    "delete": (WRITER, {"objects": [["ResourceBinding", WEB]], "dryRun": True}),
    "delete-set": (WRITER, {"name": "shop", "namespace": "default", "dryRun": True}),
    "reschedule": (WRITER, {"keys": [WEB]}),
    "begin-rebalance": (FLEET_WRITER, {"scope": {"namespace": "default"}}),
    "follow-rebalance": (FLEET_WRITER, {}),
    "abort-rebalance": (FLEET_WRITER, {}),
    "set-maintenance": (ADMIN, {"clusters": ["a"], "state": "None"}),
    "abort-drain": (ADMIN, {"clusters": ["a"]}),
}
TOKENS = {
    ("writer", "other"): {ANYONE},
    ("reader", "default"): {ANYONE, TEAM},
    ("reader",): {ANYONE, TEAM, FLEET_READER},
    ("writer", "default"): {ANYONE, TEAM, WRITER},
    ("writer",): {ANYONE, TEAM, FLEET_READER, WRITER, FLEET_WRITER},
}


@pytest.fixture
def stocked(api):
    api.apply(cluster("a", 4))
    api.post("/operations/apply", json={"objects": THEIRS, "asSet": {"name": "shop"}}).raise_for_status()
    return api


@pytest.mark.parametrize("token", TOKENS, ids="-".join)
def test_each_operation_is_allowed_to_just_the_tokens_that_have_the_right(stocked, token):
    assert REQUESTS.keys() == OPERATIONS.keys()
    headers = bearer(stocked.token("someone", *token))
    codes = {
        name: stocked.post(f"/operations/{name}", json=body, headers=headers).status_code
        for name, (_, body) in REQUESTS.items()
    }
    assert codes == {name: 200 if needs in TOKENS[token] else 403 for name, (needs, _) in REQUESTS.items()}


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("no-such", {}),
        ("apply", []),
        ("apply", {"objects": [{"kind": "Secret"}]}),
        ("apply", {"objects": [], "asSet": {"name": "a\0"}}),
        ("apply", {"objects": [], "dryrun": True}),
        ("delete", {"objects": [["Secret", WEB]]}),
        ("delete", {"objects": [["Cluster", ["default", "a"]]]}),
        ("read-history", {"key": ["default", "a\0"]}),
        ("read-history", {"key": WEB, "limit": 10**30}),
        ("decide", {"binding": cluster("a").document()}),
        ("set-maintenance", {"clusters": ["a"], "state": "Gone"}),
        ("simulate", {"lose": {"labels": "a=("}}),
    ],
)
def test_a_malformed_operation_is_a_400(serve, postgres_url, name, body):
    assert serve(postgres_url).post(f"/operations/{name}", json=body).status_code == 400


def test_too_large_a_write_is_refused_whole(api, monkeypatch):
    monkeypatch.setattr(operations, "MOST_OBJECTS", 2)
    monkeypatch.setattr(limits, "OPERATION_BODY_BYTES", 2000)
    many = api.post("/operations/apply", json={"objects": [binding(name).document() for name in "abc"]})
    assert (many.status_code, "at most 2 at once" in many.text, api.get(BINDINGS).json()["items"]) == (400, True, [])
    assert api.post("/operations/apply", content=b" " * 2001).status_code == 413


@pytest.mark.parametrize("name", ["name-as-stored", "foresee-warnings"])
def test_too_many_objects_are_refused_before_any_is_looked_at(api, monkeypatch, name):
    monkeypatch.setattr(operations, "MOST_OBJECTS", 2)
    assert "at most 2 at once" in api.post(f"/operations/{name}", json={"objects": [{}, {}, {}]}).text
    assert "must be JSON" in api.post(f"/operations/{name}", content="objects: []").text


def test_too_large_a_pruning_is_refused_whole(api, monkeypatch):
    objects = [binding(name).document() for name in "abcd"]
    api.post("/operations/apply", json={"objects": objects, "asSet": {"name": "shop"}}).raise_for_status()
    monkeypatch.setattr(operations, "MOST_OBJECTS", 2)
    pruned = api.post("/operations/apply", json={"objects": objects[:1], "asSet": {"name": "shop", "prune": True}})
    deleted = api.post("/operations/delete-set", json={"name": "shop"})
    assert ["at most 2 at once" in each.text for each in (pruned, deleted)] == [True, True]
    assert len(api.get(BINDINGS).json()["items"]) == 4


def test_a_reader_holds_up_no_writer_and_a_repeated_name_costs_nothing(stocked, monkeypatch):
    asked, release = [], threading.Event()
    monkeypatch.setattr(maintenance, "remaining", lambda _, name: [asked.append(name), release.wait(60)][:0])
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(stocked.post, "/operations/follow-drain", json={"clusters": ["a"] * 100})
        eventually(lambda: asked)
        assert stocked.post("/operations/reschedule", json={"keys": [WEB]}).status_code == 200
        assert not reading.done()
        release.set()
    assert (reading.result().json(), asked) == ({"a": []}, ["a"])


def test_a_limited_token_cannot_tie_its_binding_to_another_namespace(api):
    team = bearer(api.token("team", "writer", "default"))
    tied = binding("peek").document()
    tied["spec"]["requiredBy"] = [{"namespace": "bank", "name": "merger"}]
    asked = [
        api.post(BINDINGS, json=tied, headers=team),
        api.post("/operations/apply", json={"objects": [tied]}, headers=team),
        api.post("/operations/decide", json={"binding": tied}, headers=team),
        api.post("/operations/simulate", json={"objects": [tied]}, headers=team),
    ]
    assert [each.status_code for each in asked] == [403] * 4

    api.post(BINDINGS, json=tied, headers=bearer(api.token("root", "admin"))).raise_for_status()
    tied["metadata"]["labels"] = {"edited": "yes"}
    assert api.post("/operations/apply", json={"objects": [tied]}, headers=team).status_code == 200


def test_a_limited_token_is_not_told_the_totals_of_the_fleet(stocked):
    tokens = stocked.token("team", "reader", "default"), stocked.token("all", "reader")
    replies = [stocked.post("/operations/simulate", json={}, headers=bearer(each)).text for each in tokens]
    assert ["allocatableBefore" in each for each in replies] == [False, True]


def test_a_process_that_was_given_up_while_it_started_is_ended(api, monkeypatch):
    started, has_gone, start = [], threading.Event(), heavy._start

    def start_late(process, pipe):
        has_gone.wait(60)
        start(process, pipe)
        started.append(process)

    monkeypatch.setattr(heavy, "_start", start_late)
    request = slow_simulation(api)
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(api.server.url + request["url"], json=request["json"], timeout=0.3, trust_env=False)
    api.post("/operations/greet", json={}).raise_for_status()
    has_gone.set()
    eventually(lambda: started and started[0].exitcode == -9)


def slow_simulation(api):
    """Each of 100 losses moves all of 200 bindings."""
    api.apply(*(cluster(f"c{index}") for index in range(100)), *(binding(f"b{index}") for index in range(200)))
    return {"url": "/operations/simulate", "json": {"each": "cluster"}}


def test_a_heavy_request_is_stopped_at_the_limit(serve):
    api = serve(heavy_request_seconds=0.2)
    stopped = api.post(**slow_simulation(api))
    assert (stopped.status_code, "heavy_request_seconds" in stopped.text) == (504, True)
    eventually(lambda: not multiprocessing.active_children())


def test_a_heavy_request_runs_in_another_process_and_ends_with_its_client(api):
    request = slow_simulation(api)
    api.post("/operations/export", json={}).raise_for_status()
    eventually(lambda: not multiprocessing.active_children())
    with ThreadPoolExecutor() as pool:
        impatient = pool.submit(
            httpx.post, api.server.url + request["url"], json=request["json"], timeout=1.5, trust_env=False
        )
        [process] = eventually(multiprocessing.active_children)
        assert api.get(f"{BINDINGS}/b1/explain").status_code == 200
        assert isinstance(impatient.exception(), httpx.ReadTimeout)
    eventually(lambda: process.exitcode == -9)


def test_a_token_with_too_many_heavy_requests_is_told_to_wait_and_no_other_is(api, monkeypatch):
    release = threading.Event()

    async def held(job):
        await asyncio.to_thread(release.wait, 60)
        return Answer(200, b"{}")

    monkeypatch.setattr(operations, "run_apart", held)
    greedy, modest = (bearer(api.token(name, "reader")) for name in ("greedy", "modest"))
    with ThreadPoolExecutor(12) as pool:
        asked = [pool.submit(api.post, "/operations/export", json={}, headers=who) for who in [greedy] * 9 + [modest]]
        [refused] = eventually(lambda: [each.result() for each in asked if each.done()])
        assert (refused.status_code, api.post("/operations/greet", json={}).status_code) == (429, 200)
        release.set()
    assert (sorted(each.result().status_code for each in asked[:9]), asked[9].result().status_code) == (
        [200] * 8 + [429],
        200,
    )


def test_callers_take_turns_however_many_requests_one_has_waiting():
    turns, order = Turns(), []

    async def work(name):
        async with turns.take(Caller(without_token=name)):
            await asyncio.sleep(0)
            order.append(name)

    async def all_at_once():
        await asyncio.gather(*map(work, "aaabc"))

    asyncio.run(all_at_once())
    assert order == list("abcaa")
