"""`apply --set --prune` deletes what the files no longer give, and nothing else."""

import io

import pytest
from sqlalchemy import text

from placement.store.db.database import Store
from tests.builders import attached, binding, cluster, needing, on_only
from tests.cli.manifests import FLEET, app, deployment, policy, resource

WEB, API = deployment("web", 2), deployment("api", 3)
ROLE = resource("rbac.authorization.k8s.io/v1/ClusterRole", "view")


@pytest.fixture
def apply(cli, file_of):
    """Applies objects with these options."""
    return lambda options, *objects, status=0: cli("apply", "-f", file_of(*objects), *options.split(), status=status)


@pytest.fixture
def stored(cli):
    """The keys of the stored bindings."""

    def keys(*options):
        items = cli("get", "bindings", *(options or ["-A"]), "-o", "json").json["items"]
        return sorted("/".join(filter(None, map(each["metadata"].get, ("namespace", "name")))) for each in items)

    return keys


@pytest.fixture
def pipe(monkeypatch):
    """Puts text on standard input."""
    return lambda text: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


@pytest.fixture
def shop(apply, cli):
    """The set `shop` holds `web` and `api`, both decided."""
    apply("--set shop", FLEET, *app(WEB, API))
    cli("sync")


BOTH = ["default/api-deployment", "default/web-deployment"]


def test_what_left_the_files_is_deleted_and_frees_its_room(cli, apply, stored, database_url, monkeypatch):
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", database_url)
    many = [deployment(f"app-{number}", 0) for number in range(30)]
    apply("", *app(deployment("other", 0)))
    apply("--set shop --prune", FLEET, *app(WEB, deployment("large", 14), *many))
    cli("sync")

    result = apply("--set shop --prune", *app(WEB, API))
    assert "resourcebinding default/large-deployment pruned" in result.out.splitlines()
    assert stored() == sorted([*BOTH, "default/other-deployment"])
    assert stored("--set", "shop") == BOTH
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets["api-deployment"] == {"a": 3}
    last = cli("history", "large-deployment", "-o", "json").json["items"][-1]
    assert (last["cause"], last["message"], last["before"]) == ("Deleted", "Pruned from set shop.", {"a": 14})


def test_a_set_alone_deletes_nothing_and_forgets_nothing(apply, stored, shop):
    assert "set shop has 1 binding besides those in the files" in apply("--set shop", *app(WEB)).err
    apply("", *app(deployment("api", 4)))
    assert stored("--set", "shop") == BOTH
    apply("--set shop --prune", *app(WEB))
    assert stored() == ["default/web-deployment"]


def test_a_binding_joins_a_set_only_by_being_applied_in_it(cli, apply, stored, shop):
    exported = cli("get", "binding", "api-deployment", "-o", "json").json
    cli("delete", "binding", "api-deployment")
    apply("", exported)
    apply("--set shop --prune", *app(WEB))
    assert stored() == BOTH

    apply("--set shop --prune", *app(WEB, API))
    apply("--set shop --prune", *app(WEB))
    assert stored() == ["default/web-deployment"]


def test_a_binding_in_two_sets_goes_with_the_last(apply, stored, shop):
    apply("--set backend --prune", *app(API))
    assert "api-deployment kept (it is also in set backend)" in apply("--set shop --prune", *app(WEB)).out
    assert (stored(), stored("--set", "shop")) == (BOTH, ["default/web-deployment"])
    apply("--set backend --prune", *app(deployment("worker")))
    assert "default/api-deployment" not in stored()


def test_one_set_in_two_namespaces_is_pruned_in_each_apart(cli, apply, stored):
    for namespace in ("staging", "prod"):
        apply(f"--set shop --prune -n {namespace}", *app(WEB, API, ROLE))
    apply("--set shop --prune -n staging", *app(WEB))
    untouched = ["prod/api-deployment", "prod/web-deployment", "staging/web-deployment", "view-clusterrole"]
    assert stored() == untouched
    assert [each["bindings"] for each in cli("get", "sets", "-o", "json").json["items"]] == [3, 1]

    assert "another -n" in apply("--set shop --prune", *app(WEB)).err
    assert stored() == ["default/web-deployment", *untouched]
    apply("--set shop --prune", *app(deployment("web", namespace="prod")))
    assert stored() == ["prod/web-deployment", "staging/web-deployment"]


def test_a_namespace_that_left_the_files_is_pruned(apply, stored):
    apply("--set all", *app(WEB, deployment("api", namespace="old"), ROLE))
    apply("--set all --prune", *app(WEB))
    assert stored() == ["default/web-deployment"]


@pytest.mark.parametrize(
    ("options", "objects", "expected"),
    [
        ("--prune", app(WEB), "--prune needs --set"),
        ("--set= --prune", app(WEB), "--set: '' is not valid"),
        ("--set shop --prune -l a=b", app(WEB), "cannot be combined with -l"),
        ("--set shop --prune", [], "no objects"),
        ("--set shop --prune", [FLEET], "would delete all of set shop"),
        ("--set shop --prune", [WEB, API], "nothing to apply"),
        ("--set shop --prune", [*app(WEB), deployment("api", -1)], "spec.replicas"),
        ("--set shop --prune", [*app(deployment("web", 9)), API], "Deployment api is still in the files"),
        ("--set shop --prune", [*app(WEB), deployment("api", api="extensions/v1beta1/Deployment")], "still in"),
    ],
)
def test_doubtful_input_changes_nothing(cli, apply, shop, options, objects, expected):
    before = cli("get", "bindings", "-o", "json").out
    assert expected in apply(options, *objects, status=2).err
    assert cli("get", "bindings", "-o", "json").out == before


def test_a_write_that_fails_takes_the_pruning_back(apply, stored, shop):
    apply("", binding("w", api="v1/Service"))
    apply("--set shop --prune", *app(WEB), binding("w", api="serving.knative.dev/v1/Service"), status=2)
    assert stored("--set", "shop") == BOTH


@pytest.mark.parametrize(
    ("name", "content"), [("api.yaml", ""), ("api.json", '{"kind":"List","items":[]}'), ("kustomization.yaml", "a: b")]
)
def test_one_empty_or_skipped_file_stops_the_pruning(cli, file_of, stored, shop, tmp_path, pipe, name, content):
    (tmp_path / name).write_text(content)
    files = ("-f", file_of(*app(WEB)), "-f", name)
    assert f"error: {name}: " in cli("apply", *files, "--set", "shop", "--prune", status=2).err
    pipe(cli("render", *files).out)
    cli("apply", "-f", "-", "--set", "shop", "--prune", status=2)
    assert stored() == BOTH


def test_an_empty_pipe_stops_the_pruning_and_a_commented_out_file_does_not(cli, file_of, stored, shop, tmp_path, pipe):
    command = ("apply", "--set", "shop", "--prune", "-f", file_of(*app(WEB)), "-f")
    pipe("")
    assert "<stdin>: holds no object" in cli(*command, "-", status=2).err
    (tmp_path / "api.yaml").write_text("# kind: Deployment\n")
    cli(*command, "api.yaml")
    assert stored() == ["default/web-deployment"]


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_lost_policy_is_noticed_through_render(cli, file_of, stored, shop, pipe, form):
    pipe(cli("render", "-f", file_of(WEB, API, policy(WEB)), "-o", form).out)
    assert "api is still in the files" in cli("apply", "-f", "-", "--set", "shop", "--prune", status=2).err
    pipe(cli("render", "-f", file_of(*app(WEB))).out)
    cli("apply", "-f", "-", "--set", "shop", "--prune")
    assert stored() == ["default/web-deployment"]


@pytest.mark.parametrize(("command", "form"), [("apply", "yaml"), ("apply", "json"), ("simulate", "yaml")])
def test_a_warning_of_render_stops_a_strict_prune(cli, file_of, stored, shop, pipe, command, form):
    rendered = cli("render", "-f", file_of(*app(WEB), deployment("api", namespace="defualt")), "-o", form).out
    strict = (command, "-f", "-", "--set", "shop", "--warnings-as-errors")
    pipe(rendered)
    refusal = cli(*strict, "--prune", status=2).err
    assert "<stdin>: when it was rendered: no policy matches Deployment defualt/api" in refusal
    pipe(rendered)
    cli(*strict)
    assert stored() == BOTH


def test_a_dependency_goes_once_nothing_needs_it(apply, stored):
    old, new = resource("v1/ConfigMap", "old"), resource("v1/ConfigMap", "new")
    for config in ("old", "new"):
        web = deployment("web", config=config)
        apply("--set shop --prune", old, new, web, policy(web, propagateDeps=True))
        assert stored() == [f"default/{config}-configmap", "default/web-deployment"]


@pytest.mark.parametrize("through_render", [False, True])
def test_a_dependency_in_use_is_not_pruned_because_the_flag_was_lost(cli, apply, stored, file_of, pipe, through_render):
    web, config = deployment("web", config="conf"), resource("v1/ConfigMap", "conf")
    apply("--set shop", config, *app(web, propagateDeps=True))
    files = file_of(config, *app(web))
    if through_render:
        pipe(cli("render", "-f", files).out)
    refusal = cli("apply", "-f", "-" if through_render else files, "--set", "shop", "--prune", status=2).err
    assert "ConfigMap conf is still in the files but default/web-deployment has lost propagateDeps" in refusal
    assert stored() == ["default/conf-configmap", "default/web-deployment"]


@pytest.fixture
def broker(apply, monkeypatch):
    """A workload and its Secret, which were applied with a description of its kind that has since been lost."""
    described = "{components: [{name: b, containers: [{}]}], dependency_paths: {Secret: [spec.tls]}}"
    files = [
        resource("v1/Secret", "tls"),
        *app(resource("example.com/v1/Broker", "b", spec={"tls": "tls"}), propagateDeps=True),
    ]
    with monkeypatch.context() as patch:
        patch.setenv("PLACEMENT_WORKLOAD_KINDS", f"{{Broker.example.com: {described}}}")
        apply("--set shop", *files)
    return files


@pytest.mark.parametrize("through_render", [False, True])
def test_a_dependency_is_not_pruned_because_the_config_was_forgotten(
    cli, stored, broker, file_of, pipe, through_render
):
    files = file_of(*broker)
    if through_render:
        pipe(cli("render", "-f", files).out)
    refusal = cli("apply", "-f", "-" if through_render else files, "--set", "shop", "--prune", status=2).err
    assert "default/tls-secret, which it needs, would be pruned; give the --config whose workload_kinds" in refusal
    assert stored() == ["default/b-broker", "default/tls-secret"]


def test_a_workload_that_becomes_a_plain_resource_is_warned_of_once(apply, broker):
    apply("--warnings-as-errors", *broker, status=2)
    warning = apply("", *broker).err
    assert "it was a counted workload and becomes a plain resource" in warning
    assert "without Secret tls; to keep it counted, give the --config whose workload_kinds describes Broker" in warning
    assert "counted workload" not in apply("--set shop --prune", *broker).err


def test_what_a_rollouts_pod_needs_is_kept_while_that_pod_is_not_in_the_files(apply, stored):
    source = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rollout = resource("argoproj.io/v1alpha1/Rollout", "web", spec={"workloadRef": source})
    files = [resource("v1/ConfigMap", "conf"), *app(rollout, propagateDeps=True)]
    apply("--set shop", deployment("web", 0, config="conf"), *files)
    assert "conf-configmap kept (default/web-rollout needs it)" in apply("--set shop --prune", *files).out


def test_a_dependency_that_passes_from_a_pruned_workload_to_another_is_never_absent(cli, apply):
    config = resource("v1/ConfigMap", "conf")
    apply("--set shop", FLEET, config, *app(deployment("old", config="conf"), WEB, propagateDeps=True))
    cli("sync")
    apply("--set shop --prune", config, *app(deployment("web", 2, config="conf"), propagateDeps=True))
    assert cli("get", "bindings", "-o", "json").targets == {"conf-configmap": {"a": None}, "web-deployment": {"a": 2}}


@pytest.mark.parametrize("replicas", [1, 99], ids=["fits", "does not fit"])
def test_a_dependency_stays_in_place_while_its_workload_is_renamed(cli, apply, file_of, replicas):
    def files(name, count):
        return [resource("v1/ConfigMap", "conf"), *app(deployment(name, count, config="conf"), propagateDeps=True)]

    apply("--set shop", FLEET, *files("old", 1))
    cli("sync")
    renamed = file_of(*files("new", replicas))
    preview = cli("simulate", "-f", renamed, "--set", "shop", "--prune", "-o", "json", status=int(replicas > 1))
    assert [each["after"] for each in preview.json["changes"] if each["name"] == "conf-configmap"] in ([], [{"a": 0}])
    cli("apply", "-f", renamed, "--set", "shop", "--prune")
    assert cli("get", "bindings", "-o", "json").targets["conf-configmap"] == {"a": None}
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets["conf-configmap"] == {"a": None}


def test_a_service_that_left_the_files_is_not_kept_by_its_own_workload(cli, apply, stored, file_of):
    web, service = deployment("web"), resource("v1/Service", "web", spec={"selector": {"app": "web"}})
    web["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
    apply("--set shop", FLEET, *app(web, service, propagateDeps=True))
    cli("sync")
    files = app(web, propagateDeps=True)
    assert cli("simulate", "-f", file_of(*files), "--set", "shop", "--prune").row("web-service")[2] == "Pruned"
    (after,) = apply("--set shop --prune -o json", *files).json["items"]
    assert not after["spec"].get("extensions", {}).get("dependencies")
    assert stored() == ["default/web-deployment"]


@pytest.mark.parametrize("parents_set", ["shop", "other"])
def test_a_dependency_stays_for_as_long_as_a_parent_needs_it(cli, apply, stored, parents_set):
    parent, rest = binding("parent", 1, **needing("config")), binding("rest")
    apply("--set shop", FLEET, attached("config"), rest)
    apply(f"--set {parents_set}", parent)
    cli("sync")

    result = apply("--set shop --prune", rest, *([parent] if parents_set == "shop" else []))
    assert "default/config kept (default/parent needs it)" in result.out
    assert cli("get", "bindings", "-o", "json").targets["config"] == {"a": None}
    if parents_set == "other":
        cli("delete", "--set", "other")
    apply("--set shop --prune", rest)
    assert stored() == ["default/rest"]


def test_a_dependency_is_kept_for_a_draining_parent_until_that_drops_the_reference(cli, apply, stored):
    apply(
        "--set shop",
        FLEET,
        cluster("b", 4),
        attached("old"),
        binding("web", 1, placement=on_only("a"), **needing("old")),
    )
    cli("sync")
    apply("--set shop", binding("web", 1, placement=on_only("b"), **needing("old")))
    cli("sync")
    result = apply("--set shop --prune", binding("web", 1, placement=on_only("b"), **needing("old")))
    assert "default/old kept (default/web needs it)" in result.out
    result = apply("--set shop --prune", binding("web", 1, placement=on_only("b"), **needing()))
    assert "default/old pruned" in result.out


def test_an_unreadable_binding_is_kept(apply, stored, shop, sqlite_url):
    with Store.open(sqlite_url) as store, store.write() as tx:
        tx.execute(text("UPDATE bindings SET document = '{' WHERE name = 'api-deployment'"))
    assert "kept (it cannot be read" in apply("--set shop --prune", *app(WEB)).out
    assert stored() == BOTH


def test_a_dry_run_shows_each_change_and_removal(apply, stored, shop):
    edited = deployment("web", 5)
    edited["metadata"]["labels"] = {"example.com/tier": "gold"}
    files = app(edited, deployment("new"))
    assert apply("--set shop --prune --dry-run", *files).out.splitlines() == [
        "resourcebinding default/web-deployment configured (dry run)",
        '    metadata.labels["example.com/tier"]: (none) -> "gold"',
        "    spec.replicas: 2 -> 5",
        "resourcebinding default/new-deployment created (dry run)",
        "resourcebinding default/api-deployment pruned (dry run)",
    ]
    result = apply("--set shop --prune --dry-run -o json", *files)
    assert [each["metadata"]["name"] for each in result.json["items"]] == ["web-deployment", "new-deployment"]
    assert (result.json["pruned"], result.json["kept"]) == ([{"namespace": "default", "name": "api-deployment"}], [])
    assert "spec.replicas: 2 -> 5" in result.err
    assert stored() == stored("--set", "shop") == BOTH


def test_a_simulation_shows_removals_and_counts_the_room_that_they_free(cli, file_of, stored, shop):
    files = file_of(*app(WEB, deployment("large", 14)))
    cli("simulate", "--apply", files, status=1)
    command = ("simulate", "--apply", files, "--set", "shop", "--prune")
    changes = cli(*command, "-o", "json").json["changes"]
    assert [(each["name"], each["reason"], each["before"], each["after"]) for each in changes] == [
        ("api-deployment", "Pruned", {"a": 3}, {}),
        ("large-deployment", "Success", {}, {"a": 14}),
    ]
    assert cli(*command).row("api-deployment")[2] == "Pruned"
    assert stored() == BOTH

    lost_policy = file_of(WEB, API, policy(WEB))
    assert "still in the files" in cli("simulate", "-f", lost_policy, "--set", "shop", "--prune", status=2).err
    assert "needs the database" in cli(*command, "-f", file_of(FLEET), status=2).err


@pytest.mark.parametrize(
    "arguments",
    ["binding api-deployment", "deployment api", "deploy/api", "Deployments.apps/api", "deployment.v1.apps api"],
)
def test_a_binding_is_deleted_with_no_files(cli, apply, stored, arguments):
    apply("", *app(WEB, API, resource("v1/Service", "api")))
    assert cli("delete", *arguments.split()).out == "resourcebinding default/api-deployment deleted\n"
    assert stored() == ["default/api-service", "default/web-deployment"]
    cli("delete", *arguments.split(), status=2)
    cli("delete", *arguments.split(), "--ignore-not-found")


def test_a_kind_in_two_groups_needs_its_group(cli, apply, stored):
    odd_role = resource("rbac.authorization.k8s.io/v1/ClusterRole", "system::View")
    apply("", *app(resource("v1/Service", "w"), resource("serving.knative.dev/v1/Service", "w"), odd_role))
    assert "may mean several bindings" in cli("delete", "service/w", status=2).err
    assert cli("get", "service./w", "-o", "json").json["metadata"]["name"] == "w-service"
    cli("delete", "service.serving.knative.dev/w", "clusterrole/system::View")
    assert stored() == ["default/w-service"]


def test_a_whole_set_is_deleted_but_for_what_others_have(cli, apply, stored):
    for namespace in ("staging", "prod"):
        apply(f"--set shop -n {namespace}", *app(WEB, ROLE))
    assert "more than one -n" in cli("delete", "bindings", "--set", "shop", status=2).err
    cli("delete", "clusters", "--set", "shop", "-A", status=2)
    cli("delete", "--set", "shop", "-A", "--dry-run")
    cli("delete", "bindings", "--set", "shop", "-n", "staging")
    assert stored() == ["prod/web-deployment", "view-clusterrole"]
    cli("delete", "--set", "shop")
    assert stored() == []
    assert "set shop not found" in cli("delete", "--set", "shop", status=2).err
