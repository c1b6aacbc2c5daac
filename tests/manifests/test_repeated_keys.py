"""A key may come twice, as in kubectl, unless its values differ and it is read. Each text is both JSON and YAML."""

import pytest

from placement.manifests import parse_body
from placement.manifests.parsing import parse_text
from placement.model.errors import InputError

TEXT = """[
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {"note": "a"}},
 "spec": {"replicas": 2, "strategy": {"type": "Recreate"},
  "template": {"spec": {"containers": [{"image": "x", "resources": {"requests": {"cpu": 1}}}]}}}},
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}}},
{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "data": {"replicas": "hunter2"}},
{"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster",
 "metadata": {"name": "east", "labels": {"env": "prod"}, "annotations": {"owner": "ada"}}},
{"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"name": "p"},
 "spec": {"priority": 1, "resourceSelectors": [{"kind": "Deployment", "apiVersion": "apps/v1"}]}}
]"""
NOT_READ = ['"note": "a"', '"type": "Recreate"', '"image": "x"', '"replicas": "hunter2"', '"owner": "ada"']
NOT_READ += ['"strategy": {', '"data": {']
READ = {
    '"replicas": 2': "3: [0].spec.replicas",
    '"cpu": 1': "4: [0].spec.template.spec.containers[0].resources.requests.cpu",
    '"app": "web"': "5: [1].spec.selector.app",
    '"kind": "Secret"': "6: [2].kind",
    '"env": "prod"': "8: [3].metadata.labels.env",
    '"name": "east"': "8: [3].metadata.name",
    '"priority": 1': "10: [4].spec.priority",
}


@pytest.fixture(params=["json", "yaml"])
def saved(request):
    """Gives a text and its file's name. A comment makes the text YAML, and leaves its lines where they are."""
    return lambda text: (text + "\n# end" * (request.param == "yaml"), f"in.{request.param}")


def after_another_value(entry):
    return TEXT.replace(entry, f'{entry.partition(":")[0]}: "other", {entry}')


@pytest.mark.parametrize("entry", [*READ, '"requests": {"cpu": 1}'])
def test_the_same_value_twice_is_read_once(read, saved, entry):
    assert read(*saved(TEXT.replace(entry, f"{entry}, {entry}"))).objects == read(*saved(TEXT)).objects


@pytest.mark.parametrize("entry", NOT_READ)
def test_the_last_value_counts_in_a_field_that_is_not_read(read, saved, entry):
    assert read(*saved(after_another_value(entry))).objects == read(*saved(TEXT)).objects


@pytest.mark.parametrize(("entry", "place"), READ.items())
def test_two_values_in_a_field_that_is_read_are_refused(refused, saved, entry, place):
    text, name = saved(after_another_value(entry))
    assert refused(text, name) == [f"{name}:{place}: is given twice, first on line {place.partition(':')[0]}"]


def test_a_field_is_read_or_not_by_the_kind_of_its_manifest(read, refused, saved):
    mounted = '"volumes": [{"configMap": {"name": "a", "name": "b"}}], "containers"'
    assert "volumes[0].configMap.name: is given twice" in refused(*saved(TEXT.replace('"containers"', mounted)))[0]
    not_a_service = after_another_value('"app": "web"').replace('"Service"', '"Monitor"')
    assert read(*saved(not_a_service)).objects == read(*saved(TEXT)).objects


def test_a_third_value_does_not_settle_the_first_two(refused, saved):
    text = TEXT.replace('"replicas": 2', '"replicas": 1, "replicas": 2, "replicas": 2')
    assert "spec.replicas: is given twice" in refused(*saved(text))[0]


@pytest.mark.parametrize("use", ["*sizes", "{<<: *sizes}"])
def test_two_values_are_refused_where_an_alias_brings_them_to_a_field_that_is_read(read, refused, use):
    text = TEXT.replace('"spec": {"replicas"', '"shared": &sizes {cpu: 1, cpu: 4}, "spec": {"replicas"')
    assert read(text).objects == read(TEXT).objects
    assert refused(text.replace('{"cpu": 1}', use)) == ["in.yaml:3: [0].shared.cpu: is given twice, first on line 3"]


def test_of_two_merge_keys_both_count_and_the_later_wins(read):
    text = TEXT.replace('{"env": "prod"}', "{<<: {env: dev, tier: gold}, <<: {env: prod}}")
    assert read(text).objects[1].metadata.labels == {"env": "prod", "tier": "gold"}


def test_a_request_body_follows_the_same_rule(saved):
    def body(metadata):
        return parse_body(saved(f'{{"kind": "Cluster", "metadata": {metadata}}}')[0].encode())["metadata"]

    assert body('{"name": "a", "name": "a"}') == {"name": "a"}
    assert body('{"annotations": {"k": "a", "k": "b"}}') == {"annotations": {"k": "b"}}
    with pytest.raises(InputError, match=r"metadata\.labels\.k: is given twice"):
        body('{"labels": {"k": "a", "k": "b"}}')


def test_in_settings_every_field_is_read():
    assert parse_text("a: 1\na: 1", "s.yaml").problems == []
    assert list(map(str, parse_text("a: 1\na: 2", "s.yaml").problems)) == [
        "s.yaml:2: a: is given twice, first on line 1"
    ]
