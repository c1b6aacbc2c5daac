from unittest.mock import Mock

from placement.model.errors import UnfinishedError
from placement.service.preview import Preview
from tests.api.serving import BINDINGS, names
from tests.builders import binding, cluster

PROD = {"env": "prod"}


def test_explain_gives_each_clusters_part(api):
    api.apply(cluster("a", 8, labels=PROD), cluster("b", 8), binding("web", 2, 1, match=PROD))
    api.settle()
    explanation = api.get(f"{BINDINGS}/web/explain").json()
    chosen, refused = explanation["clusters"]
    assert (explanation["kind"], explanation["reason"]) == ("Explanation", "Success")
    assert (chosen["name"], chosen["chosen"], chosen["replicas"]) == ("a", True, 2)
    assert (refused["chosen"], refused["findings"][0]["plugin"]) == (False, "ClusterAffinity")
    assert api.get(f"{BINDINGS}/missing/explain").status_code == 404


def test_a_posted_binding_is_decided_against_the_live_fleet_and_not_stored(api):
    api.apply(cluster("a", 4), cluster("b", 8), binding("first", 3, 1))
    api.settle()
    before = api.revision()
    decided = api.post("/decide", json=binding("web", 2, 1).document()).json()
    assert decided["binding"]["spec"]["clusters"] == [{"name": "b", "replicas": 2}]
    assert api.post("/decide", json=binding("web", 50, 1).document()).json()["reason"] != "Success"
    assert (api.revision(), names(api.get(BINDINGS).json())) == (before, ["first"])


def test_only_a_valid_binding_can_be_decided(api):
    assert api.post("/decide", json=cluster("a").document()).status_code == 400
    [cause] = api.post("/decide", json=binding("web").document() | {"sepc": {}}).json()["details"]["causes"]
    assert cause["field"] == "sepc"


def test_an_explanation_that_cannot_finish_is_an_error_that_says_why_and_spares_the_page(api, monkeypatch):
    for method in ("explain", "decide"):
        monkeypatch.setattr(Preview, method, Mock(side_effect=UnfinishedError("it did not settle")))
    api.apply(cluster("a"), binding("web", 1))
    for failed in (api.get(f"{BINDINGS}/web/explain"), api.post("/decide", json=binding("web", 2).document())):
        assert (failed.status_code, failed.json()["message"]) == (500, "it did not settle")
    page = api.get("/ui/bindings/default/web")
    assert (page.status_code, "it did not settle" in page.text) == (200, True)
