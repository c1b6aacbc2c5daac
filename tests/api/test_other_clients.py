"""What k9s, client-go's informers and the rest of kubectl ask of an API server."""

import pytest

from placement.api import limits
from tests.api.serving import ALL_BINDINGS, BINDINGS, CLUSTERS, bearer, labelled, names
from tests.builders import binding, cluster, quota

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def metadata_only(kind):
    """As client-go's metadata client asks."""
    as_that = f"as={kind};g=meta.k8s.io;v=v1"
    return {"Accept": f"application/vnd.kubernetes.protobuf;{as_that},application/json;{as_that},application/json"}


def test_kubectl_asks_what_it_may_do(api, tmp_path):
    asked = (("delete", "rb"), ("get", "pods"), ("get", "/metrics"))
    assert [api.kubectl(tmp_path, "auth", "can-i", *each).stdout.split()[0] for each in asked] == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    ("verb", "group", "resource", "namespace", "allowed"),
    [
        ("patch", "work.karmada.io", "resourcebindings", "shop", True),
        ("list", "work.karmada.io", "resourcebindings", "", False),
        ("list", "work.karmada.io", "resourcebindings", "bank", False),
        ("watch", "policy.karmada.io", "federatedresourcequotas", "shop", True),
        ("update", "policy.karmada.io", "federatedresourcequotas", "shop", False),
        ("get", "cluster.karmada.io", "clusters", "shop", False),
        ("*", "*", "*", "shop", False),
        ("list", "", "namespaces", "shop", False),
    ],
)
def test_a_review_says_what_a_team_may_do(api, verb, group, resource, namespace, allowed):
    attributes = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
    team = bearer(api.token("team", "writer", "shop"))
    review = api.post(REVIEWS, json={"spec": {"resourceAttributes": attributes}}, headers=team)
    assert (review.status_code, review.json()["status"]["allowed"]) == (201, allowed)


@pytest.mark.parametrize("content", [b"", b"k8s\0\x12\x7f", b"k8s\0\x12\xff\xff\xff\xff\xff"])
def test_a_broken_review_is_a_400(api, content):
    protobuf = {"Content-Type": "application/vnd.kubernetes.protobuf"}
    assert api.post(REVIEWS, content=content, headers=protobuf).status_code == 400


def test_metadata_alone_is_listed_read_and_watched(api):
    api.apply(labelled("web", 1, env="prod"))
    listing = api.get(BINDINGS, headers=metadata_only("PartialObjectMetadataList")).json()
    one = api.get(f"{BINDINGS}/web", headers=metadata_only("PartialObjectMetadata")).json()
    assert (listing["kind"], listing["items"]) == ("PartialObjectMetadataList", [one])
    assert (one.keys(), one["metadata"]["labels"]) == ({"kind", "apiVersion", "metadata"}, {"env": "prod"})
    with api.watch(BINDINGS, metadata_only("PartialObjectMetadata"), sendInitialEvents="true") as events:
        added, bookmark = next(events), next(events)
    assert (added["object"], bookmark["object"]["kind"]) == (one, "PartialObjectMetadata")


def test_a_collection_is_deleted_by_its_selectors_and_within_its_namespace(each_api):
    each_api.apply(
        *(labelled(name, 1, old="yes") for name in "ab"), binding("c", 1), labelled("a", 1, "shop", old="yes")
    )
    for params, left in (
        ({"dryRun": "All"}, ["a", "b", "c", "a"]),
        ({"labelSelector": "old", "fieldSelector": "metadata.name!=b"}, ["b", "c", "a"]),
        ({}, ["a"]),
    ):
        assert each_api.delete(BINDINGS, params=params).status_code == 200
        assert names(each_api.get(ALL_BINDINGS).json()) == left


def test_a_collection_is_deleted_whole_or_not_at_all(api):
    api.apply(cluster("empty"), cluster("used"), binding("web", 1, on={"used": 1}))
    assert (api.delete(CLUSTERS).status_code, api.delete(CLUSTERS, params={"limit": 1}).status_code) == (409, 400)
    assert names(api.get(CLUSTERS).json()) == ["empty", "used"]


def test_namespaces_that_hold_something_are_listed(each_api, tmp_path):
    each_api.apply(binding("web", 1, namespace="shop"), quota(namespace="bank"))
    listed = each_api.kubectl(tmp_path, "get", "namespaces", "-o", "name").stdout.split()
    assert listed == ["namespace/bank", "namespace/default", "namespace/shop"]


def test_a_limit_above_the_largest_page_is_lowered(api, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_SIZE", 2)
    api.apply(*map(cluster, "abc"))
    page = api.get(CLUSTERS, params={"limit": 10**6}).json()
    assert (names(page), bool(page["metadata"]["continue"])) == (["a", "b"], True)


@pytest.mark.parametrize(
    ("selector", "found"),
    [("size>9", ["ten"]), ("size < 10", ["nine"]), ("size>8,size<11", ["nine", "ten"]), ("size>99", [])],
)
def test_a_selector_compares_numbers(each_api, selector, found):
    sizes = {"nine": "9", "ten": "10", "word": "large"}
    each_api.apply(*(labelled(name, 1, size=size) for name, size in sizes.items()), binding("none", 1))
    assert names(each_api.get(BINDINGS, params={"labelSelector": selector}).json()) == found


def test_the_series_that_alerts_count_on_start_at_zero(api):
    scraped = api.get("/metrics").text
    assert 'placement_decisions_total{result="SchedulerError"}' in scraped
    assert 'placement_api_requests_total{code="500"}' in scraped
