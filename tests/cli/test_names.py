"""Every resource gets a binding of its own, under a valid name that it keeps."""

import pytest

from placement.model.base import check_name
from tests.builders import binding
from tests.cli.manifests import FLEET, app, deployment, resource

CORE, KNATIVE = resource("v1/Service", "w"), resource("serving.knative.dev/v1/Service", "w")
ROLE = "rbac.authorization.k8s.io/v1/ClusterRole"


def names(result, by="apiVersion"):
    """The name of each listed binding, by one field of its resource."""
    return {item["spec"]["resource"][by]: item["metadata"]["name"] for item in result.json["items"]}


def stored(cli, by="apiVersion"):
    return names(cli("get", "bindings", "-A", "-o", "json"), by)


@pytest.mark.parametrize("order", [(CORE, KNATIVE), (KNATIVE, CORE)])
def test_one_name_in_two_groups_gives_two_bindings(cli, file_of, order):
    result = cli("schedule", "-f", file_of(FLEET, *app(*order)), "-o", "json")
    assert names(result) == {"v1": "w-service", "serving.knative.dev/v1": "w-service.9d20fdfab515"}
    assert list(result.targets.values()) == [{"a": None}, {"a": None}]


@pytest.mark.parametrize(("first", "second"), [(CORE, KNATIVE), (KNATIVE, CORE)])
def test_whichever_comes_first_keeps_its_name_and_is_found_again(cli, file_of, first, second):
    cli("apply", "-f", file_of(*app(first)))
    cli("apply", "-f", file_of(*app(second)))
    before = stored(cli)
    assert len(before) == 2
    assert before[first["apiVersion"]] == "w-service"

    for again in (app(first), app(second), app(first, second)):
        lines = cli("apply", "-f", file_of(*again)).out.splitlines()
        assert {line.split()[-1] for line in lines} == {"unchanged"}
    cli("delete", "-f", file_of(*app(first)))
    assert cli("apply", "-f", file_of(*app(second))).out.endswith(" unchanged\n")
    assert stored(cli) == {second["apiVersion"]: before[second["apiVersion"]]}


def test_other_commands_agree_with_apply(cli, file_of, tmp_path):
    cli("apply", "-f", file_of(FLEET, *app(CORE)))
    cli("sync")
    files = file_of(*app(KNATIVE))
    (name,) = names(cli("apply", "-f", files, "--dry-run", "-o", "json")).values()
    assert name != "w-service"

    (change,) = cli("simulate", "--apply", files, "-o", "json").json["changes"]
    assert (change["name"], change["before"]) == (name, {})
    on_files = cli("simulate", "-f", file_of(FLEET, *app(CORE)), "--apply", files, "-o", "json")
    assert on_files.json["changes"] == [change]
    assert cli("explain", name, "-f", files, "-o", "json").json["binding"]["metadata"]["name"] == name
    assert cli("adopt", "-f", files, "-o", "json").json["items"][0]["binding"]["metadata"]["name"] == name
    assert "not found" in cli("delete", "-f", files, status=2).err

    (tmp_path / "rendered.yaml").write_text(cli("render", "-f", files).out)
    cli("apply", "-f", "rendered.yaml")
    assert stored(cli) == {"v1": "w-service", "serving.knative.dev/v1": name}


def test_any_name_gives_a_valid_name_of_its_own(cli, file_of):
    odd = ["a" * 253, "a" * 252 + "b", "system:view", "system.view", "View", "view", "a::b", ":", "_", "a b", "é", "-"]
    files = file_of(*app(*(resource(ROLE, name) for name in odd)))
    cli("apply", "-f", files)
    given = stored(cli, "name")
    assert sorted(given) == sorted(odd)
    assert all(map(check_name, given.values()))
    assert (given["view"], given["system.view"]) == ("view-clusterrole", "system.view-clusterrole")
    assert cli("apply", "-f", files).out.count("unchanged") == len(odd)
    for name in odd:
        alone = cli("apply", "-f", file_of(*app(resource(ROLE, name))))
        assert alone.out == f"clusterresourcebinding {given[name]} unchanged\n"


def test_a_workload_may_have_the_longest_name(cli, file_of):
    result = cli("schedule", "-f", file_of(FLEET, *app(deployment("a." * 126 + "a", 2))), "-o", "json")
    assert list(result.targets.values()) == [{"a": 2}]


@pytest.mark.parametrize(("api", "name"), [("v1/ConfigMap", "{{ name }}"), ("v1/ConfigMap", "a" * 254), (ROLE, "a/b")])
def test_a_name_that_kubernetes_refuses_is_refused(cli, file_of, api, name):
    assert "is not valid" in cli("render", "-f", file_of(*app(resource(api, name))), status=2).err


def test_a_name_with_nothing_in_its_way_is_the_released_one(cli, file_of):
    rendered = cli("render", "-f", file_of(*app(resource(ROLE, "system:View"), KNATIVE)), "-o", "json")
    assert sorted(names(rendered).values()) == ["system.view-clusterrole", "w-service"]


@pytest.mark.parametrize(
    "apis",
    [
        ("autoscaling.example.com/v1/Scaler", "autoscaling.example.com/v2/Scaler"),
        ("extensions/v1beta1/Ingress", "networking.k8s.io/v1/Ingress"),
        ("extensions/v1beta1/DaemonSet", "apps/v1/DaemonSet"),
    ],
)
def test_another_version_or_an_alias_of_the_group_is_the_same_binding(cli, file_of, apis):
    outcomes = [cli("apply", "-f", file_of(*app(resource(api, "w")))).out.split()[-1] for api in (*apis, apis[0])]
    assert outcomes == ["created", "configured", "configured"]


def test_a_workload_with_no_count_keeps_its_own_and_its_namesake_does_not(cli, file_of):
    builtin, kruise = "apps/v1/StatefulSet", "apps.kruise.io/v1beta1/StatefulSet"
    cli("apply", "-f", file_of(*app(deployment("db", 5, api=kruise))))
    cli("apply", "-f", file_of(*app(deployment("db", 3, api=builtin))))
    edited = app(deployment("db", None, api=kruise), deployment("db", 2, api=builtin))
    result = cli("apply", "-f", file_of(*edited), "-o", "json")
    assert [item["spec"]["replicas"] for item in result.json["items"]] == [5, 2]


def test_a_binding_with_a_name_of_the_users_is_not_handed_to_another_group(cli, file_of):
    cli("apply", "-f", file_of(binding("w", api="v1/Service")))
    refused = cli("apply", "-f", file_of(binding("w", api="serving.knative.dev/v1/Service")), status=2)
    assert "default/w is the binding of Service w (v1), which would lose it" in refused.err
    assert stored(cli) == {"v1": "w"}
