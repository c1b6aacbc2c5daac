"""One generator for many bindings."""

import re

import pytest
import yaml

from placement.service import selected_targets
from placement.store import tables
from tests.api.serving import ARGO, BINDINGS, CLUSTERS, bearer, damage, labelled
from tests.builders import attached, binding, cluster, needing
from tests.support.programs import ROOT


def asked(api, headers=None, **parameters):
    """The replies of both routes."""
    parameters = {"namespace": "default", "labelSelector": "team=shop"} | parameters
    argo = api.post(ARGO, json={"input": {"parameters": parameters}}, headers=headers)
    return argo, api.get("/flux/inputs", params=parameters, headers=headers)


def listed(api, **parameters):
    argo, flux = asked(api, **parameters)
    entries, inputs = argo.json()["output"]["parameters"], flux.json()["inputs"]
    assert len({each.pop("id") for each in inputs}) == len(inputs)
    assert inputs == entries
    return [(each["namespace"], each["binding"], each["cluster"]) for each in entries]


def codes(api, **parameters):
    return {each.status_code for each in asked(api, **parameters)}


def too_large(name):
    large = binding(name, 1, 1000)
    return large.replace(metadata=large.metadata.replace(labels={"team": "shop"}))


@pytest.fixture
def shop(api):
    api.apply(cluster("b", 9), cluster("a", 9), labelled("web", 2, team="shop"), labelled("db", 1, team="shop"))
    api.apply(labelled("web", 1, "other", team="shop"), binding("unlabelled", 1))
    api.settle()
    return api


def test_every_matching_binding_is_listed_in_order_with_what_it_places(shop):
    in_default = [("default", name, target) for name in ("db", "web") for target in "ab"]
    assert listed(shop) == in_default
    assert listed(shop, namespace="") == [*in_default, ("other", "web", "a"), ("other", "web", "b")]
    last = asked(shop)[0].json()["output"]["parameters"][-1]
    assert (last["kind"], last["workload"], last["replicas"]) == ("Deployment", "web", 2)


def test_a_binding_that_has_never_run_holds_up_no_other(shop):
    before = listed(shop)
    shop.apply(too_large("new"))
    assert listed(shop) == before
    shop.settle()
    assert listed(shop) == before
    assert codes(shop, labelSelector="team=shop", namespace="nothing") == {404}


def test_one_that_was_deleted_and_made_again_may_still_run_and_is_an_error(shop):
    shop.delete(f"{BINDINGS}/db")
    shop.apply(too_large("db"))
    shop.settle()
    assert codes(shop) == {409}


def test_so_is_a_dependency_whose_parent_was_deleted(shop):
    settings = attached("settings")
    shop.apply(settings.replace(metadata=settings.metadata.replace(labels={"team": "shop"})))
    shop.apply(binding("app", 1, **needing("settings")))
    shop.settle()
    assert ("default", "settings", "a") in listed(shop)
    shop.delete(f"{BINDINGS}/app")
    shop.settle()
    assert codes(shop) == {409}


def test_matches_with_no_target_at_all_are_an_error(api):
    api.apply(too_large("new"))
    assert codes(api) == {409}


def test_one_binding_that_cannot_be_listed_whole_fails_the_list(shop):
    damage(shop.store, tables.bindings, "db")
    assert codes(shop) == {409}
    shop.delete(f"{CLUSTERS}/a", params={"gracePeriodSeconds": 0})
    assert codes(shop, namespace="other") == {409}


@pytest.mark.parametrize("selector", ["", " ", "team in (", "x" * 5000])
def test_a_selector_that_is_empty_or_wrong_is_a_400(shop, selector):
    assert codes(shop, labelSelector=selector) == {400}


def test_too_many_matches_are_refused_and_never_cut(shop, monkeypatch):
    assert asked(shop, limit=3)[1].status_code == 422
    monkeypatch.setattr(selected_targets, "MOST_BINDINGS", 1)
    assert codes(shop) == {400}


def test_a_team_selects_only_in_its_namespace(shop):
    team = bearer(shop.token("team", "reader", "default"))
    assert [codes(shop, headers=team, namespace=each) for each in ("default", "other", "")] == [{200}, {403}, {403}]


def test_the_example_asks_for_what_the_route_gives(api):
    api.apply(cluster("a"), labelled("web", 2, "shop", deploy="gitops"))
    api.settle()
    example = yaml.safe_load((ROOT / "config/consumers/argocd-many.yaml").read_text())["spec"]
    [entry] = api.post(ARGO, json={"input": example["generators"][0]["plugin"]["input"]}).json()["output"]["parameters"]
    used = set(re.findall(r"[ (]\.(\w+)", str(example["template"]) + example["templatePatch"]))
    assert {"binding", "workload", "namespace", "replicas"} <= used <= {*entry, "minReplicas", "completions"}
