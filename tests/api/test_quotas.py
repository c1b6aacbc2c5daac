"""Quotas over HTTP, and what keeps a team's token within its share."""

import pytest

from placement.service import tokens
from tests.api.serving import BINDINGS, TABLE, bearer, names
from tests.builders import EQUAL, binding, cluster, on_only, quota

QUOTAS = "/apis/policy.karmada.io/v1alpha1/namespaces/default/federatedresourcequotas"


@pytest.fixture
def capped(serve):
    api = serve(require_tokens=True)
    api.apply(cluster("a", 112), quota(cpu=10))
    return api


@pytest.fixture
def team(capped):
    return bearer(capped.token("team", "writer", "default"))


def used(api):
    return api.get(f"{QUOTAS}/team").json()["status"]["overallUsed"]["cpu"]


def test_an_admin_writes_quotas_and_a_team_only_reads_its_own(capped, team):
    writer = bearer(capped.token("writer", "writer"))
    for token in (team, writer):
        assert capped.post(QUOTAS, json=quota("mine", cpu=99).document(), headers=token).status_code == 403
        assert capped.merge(f"{QUOTAS}/team", {"spec": {"overall": {"cpu": "99"}}}, token).status_code == 403
        assert capped.delete(f"{QUOTAS}/team", headers=token).status_code == 403
    assert names(capped.get(QUOTAS, headers=team).json()) == ["team"]
    assert capped.get(QUOTAS.replace("default", "shop"), headers=team).status_code == 403

    assert capped.post(QUOTAS, json=quota("second", memory="1Gi").document()).status_code == 201
    assert capped.merge(f"{QUOTAS}/team", {"spec": {"overall": {"cpu": "-1"}}}).status_code == 422
    assert capped.merge(f"{QUOTAS}/team", {"spec": {"overall": {"cpu": "20"}}}).json()["status"]["overall"] == {
        "cpu": "20"
    }
    assert capped.delete(f"{QUOTAS}/second").status_code == 200
    assert [row["cells"][0] for row in capped.get(QUOTAS, headers=TABLE).json()["rows"]] == ["team"]


def test_a_watch_shows_the_use_as_it_changes(capped):
    with capped.watch(QUOTAS, resourceVersion=capped.revision()) as events:
        capped.apply(binding("web", 3, 1))
        capped.settle()
        assert next(events)["object"]["status"]["overallUsed"] == {"cpu": "3"}


def test_kubectl_applies_and_lists_them(api, tmp_path):
    applied = api.kubectl(tmp_path, "apply", "-f", "-", given=quota(cpu=10).encode().decode())
    assert applied.returncode == 0, applied.stderr
    assert "0/10" in api.kubectl(tmp_path, "get", "frq").stdout


def test_a_team_cannot_pass_the_cap_with_targets_of_its_own(capped, team):
    def create(name, replicas, **fields):
        return capped.post(BINDINGS, json=binding(name, replicas, 1, **fields).document(), headers=team)

    refused = create("grab", 300, on={"a": 300})
    assert (refused.status_code, refused.json()["reason"]) == (403, "QuotaExceeded")
    assert "allows 10 cpu in all, other bindings hold 0, and this one asks for 300" in refused.json()["message"]
    assert create("understated", 1, on={"a": 300}).status_code == 403
    leaving = [{"fromCluster": "a", "replicas": 300, "reason": "x", "producer": "x"}]
    assert create("leaving", 1, gracefulEvictionTasks=leaving).status_code == 403

    assert [create(name, 6, on={"a": 6}).status_code for name in ("first", "second")] == [201, 403]
    assert create("waits", 300).status_code == 201
    capped.settle()
    assert (names(capped.get(BINDINGS).json()), used(capped)) == (["first", "waits"], "6")


def test_a_team_cannot_pass_the_cap_with_larger_replicas(capped, team):
    def resize(replicas, cpu):
        spec = {"replicas": replicas, "replicaRequirements": {"resourceRequest": {"cpu": cpu}}}
        return capped.merge(f"{BINDINGS}/web", {"spec": spec}, team).status_code

    capped.apply(binding("web", 8, 1))
    capped.settle()
    assert (resize(8, "14"), used(capped)) == (403, "8")
    assert resize(5, "2") == 200
    capped.settle()
    assert used(capped) == "10"


def test_an_admin_may_import_what_runs_already_and_is_warned(capped):
    created = capped.post(BINDINGS, json=binding("web", 30, 1, on={"a": 30}).document())
    assert (created.status_code, "past a quota" in created.headers["Warning"], used(capped)) == (201, True, "30")


def test_a_token_sets_no_priority_above_its_own_highest(capped, team):
    modest = bearer(tokens.create(capped.store, "modest", "writer", ["default"], max_priority=5))

    def create(name, priority, token):
        return capped.post(BINDINGS, json=binding(name, 1, priority=priority).document(), headers=token)

    refused = create("web", 6, modest)
    assert (refused.status_code, "5" in refused.json()["message"]) == (403, True)
    assert (create("web", 5, modest).status_code, create("urgent", 1000, team).status_code) == (201, 201)
    raising = {"spec": {"schedulePriority": {"priority": 6}}}
    assert capped.merge(f"{BINDINGS}/web", raising, modest).status_code == 403
    assert capped.merge(f"{BINDINGS}/urgent", {"spec": {"replicas": 2}}, modest).status_code == 200


def test_a_scale_down_that_paid_for_larger_replicas_cannot_be_taken_back(capped, team):
    capped.apply(binding("web", 10, 1))
    capped.settle()
    larger = {"replicas": 0, "replicaRequirements": {"resourceRequest": {"cpu": "11"}}}
    assert capped.merge(f"{BINDINGS}/web", {"spec": larger}, team).status_code == 200
    for spec in ({"replicas": 10}, {"suspension": {"scheduling": True}}):
        assert capped.merge(f"{BINDINGS}/web", {"spec": spec}, team).status_code == 403


def test_a_team_may_edit_what_an_admin_took_past_the_cap(capped, team):
    capped.apply(binding("web", 10, 1))
    capped.settle()
    capped.apply(binding("web", 10, 2))
    for spec in ({"schedulePriority": {"priority": 1}}, {"replicas": 9}):
        assert capped.merge(f"{BINDINGS}/web", {"spec": spec}, team).status_code == 200


def test_a_team_cannot_pass_an_assignment(capped, team):
    capped.apply(cluster("b", 112), quota(cpu=100, assignments={"b": 1}), binding("web", 2, 1, EQUAL))
    capped.settle()
    one_large = {"replicas": 1, "replicaRequirements": {"resourceRequest": {"cpu": "50"}}, "placement": on_only("b")}
    assert capped.merge(f"{BINDINGS}/web", {"spec": one_large}, team).status_code == 403
    from_nowhere = binding("refugee", 50, 1, on={"ghost": 50}, placement=on_only("b")).document()
    assert "ghost, which is no cluster" in capped.post(BINDINGS, json=from_nowhere, headers=team).json()["message"]
