"""What is particular to `--server`. That commands give the same results through it, every other test here shows."""

import socket

import pytest

from tests.api.serving import Api, certificate
from tests.builders import EQUAL, binding, cluster, on_only, quota
from tests.support import objects
from tests.support.applications import policy

pytestmark = pytest.mark.direct

PREEMPTS = {"priority": 9, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}


@pytest.fixture
def serve(cli, sqlite_url, monkeypatch, tmp_path):
    """Afterwards the commands have a server and no database, as on a team's laptop."""
    started = []

    def start(**settings):
        started.append(Api(sqlite_url, require_tokens=True, **settings))
        monkeypatch.delenv("PLACEMENT_DATABASE_URL")
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        monkeypatch.setenv("PLACEMENT_SERVER", started[-1].server.url)
        return started[-1]

    yield start
    for each in started:
        each.shut_down()
    assert not (tmp_path / "state").exists()


@pytest.fixture
def shop(serve, monkeypatch):
    """The commands have the token of the team `shop`. Another team has a binding on the one cluster."""
    api = serve()
    api.apply(cluster("a", 8), binding("merger-plan", 4, 1, EQUAL, namespace="bank"))
    api.settle()
    monkeypatch.setenv("PLACEMENT_TOKEN", api.token("shop", "writer", "shop"))
    return api


def web(replicas=2, **fields):
    return binding("web", replicas, 1, EQUAL, namespace="shop", **fields)


def test_a_team_works_in_its_namespace_under_its_tokens_name(cli, shop, file_of):
    cli("apply", "-f", file_of(web()))
    shop.settle()
    assert cli("get", "bindings", "-n", "shop").row("web")[3:] == ["Scheduled", "a=2"]
    for name in ("web", "shop/web", "deployment/web"):
        assert "Targets:  a=2" in cli("explain", name, "-n", "shop").out
        assert "token:shop" in cli("history", name, "-n", "shop").out
    assert "did you mean shop/web?" in cli("get", "binding", "webb", "-n", "shop", status=2).err
    assert "did you mean" not in cli("get", "binding", "merger-plan", "-n", "shop", status=2).err
    cli("reschedule", "--all", "-n", "shop")
    cli("rebalance", "-n", "shop", "--dry-run")
    assert cli("delete", "bindings", "--all", "-n", "shop").out == "resourcebinding shop/web deleted\n"


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("get clusters", "cannot reach the whole fleet"),
        ("get bindings -A", "cannot reach the whole fleet"),
        ("get bindings", 'cannot reach namespace "default"'),
        ("delete binding bank/merger-plan --ignore-not-found", 'cannot reach namespace "bank"'),
        ("history bank/merger-plan", 'cannot reach namespace "bank"'),
        ("drain a", "cannot reach the whole fleet"),
        ("rebalance -n shop", "cannot reach the whole fleet"),
        ("export", "cannot reach the whole fleet"),
    ],
)
def test_what_lies_beyond_the_token_is_refused(cli, shop, command, why):
    before = shop.revision()
    assert cli(*command.split(), status=3).err == f"error: token:shop is limited to shop and {why}\n"
    assert shop.revision() == before


@pytest.mark.parametrize(
    ("beside", "why"),
    [
        (binding("other", namespace="bank"), 'cannot reach namespace "bank"'),
        (quota("mine", "shop", cpu=99), "needs an admin token"),
        (binding("urgent", 1, namespace="shop", **PREEMPTS), "cannot set preemption"),
        (binding("free", 9, 1, namespace="shop", on={"a": 9}), "would exceed its quota"),
    ],
)
def test_an_apply_that_goes_beyond_the_token_stores_nothing(cli, shop, file_of, beside, why):
    shop.apply(quota("team", "shop", cpu=4))
    before = shop.revision()
    assert why in cli("apply", "-f", file_of(web(), beside), status=3).err
    assert shop.revision() == before


def test_a_team_prunes_only_its_own_part_of_a_set(cli, shop, file_of):
    theirs = [binding("ledger", namespace="bank").document()]
    shop.post("/operations/apply", json={"objects": theirs, "asSet": {"name": "apps"}}).raise_for_status()
    cli("apply", "--set", "apps", "-f", file_of(web(), binding("old", namespace="shop")))
    pruned = cli("apply", "--set", "apps", "--prune", "-f", file_of(web()))
    assert (pruned.out.splitlines()[-1], pruned.err) == ("resourcebinding shop/old pruned", "")
    assert cli("get", "sets").row("apps")[-1] == "1"
    assert "ledger" not in cli("get", "bindings", "--set", "apps").out + cli("delete", "--set", "apps", "-A").out
    assert shop.get("/apis/work.karmada.io/v1alpha2/namespaces/bank/resourcebindings/ledger").status_code == 200


def test_no_output_names_another_teams_binding(cli, shop, file_of):
    shop.apply(web(6, **PREEMPTS))
    explained = cli("explain", "shop/web")
    assert explained.row("(another")[-1] == "a=2"
    grown = cli("simulate", "--apply", file_of(web(8, **PREEMPTS)))
    assert "1 change to other namespaces' bindings" in grown.err
    shop.settle()
    commands = ["history shop/web", "get bindings -n shop", "explain shop/web", "reschedule shop/web"]
    shown = [explained, grown, *(cli(*each.split(), "-o", form) for each in commands for form in ("table", "json"))]
    shown.append(cli("simulate", "--lose", "a", "-o", "json", status=1))
    assert [each for each in shown if "merger" in each.out + each.err] == []


def test_files_are_read_with_the_servers_workload_kinds_and_an_unsized_workload_keeps_its_count(cli, serve, file_of):
    api = serve(workload_kinds={"Widget.example.com": {"replicas_path": "spec.size", "pod_template_path": "spec.pod"}})
    token = ("--token", api.token("ci", "writer"))
    deployment = objects.workload("Deployment", "web", 5)
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
    widget["spec"] = {"size": 3, "pod": deployment["spec"]["template"]}
    rules = policy(deployment, widget, placement=on_only("a"))
    cli("apply", "-f", file_of(deployment, widget, rules), *token)
    del deployment["spec"]["replicas"]
    cli(*token, "apply", "-f", file_of(deployment, widget, rules))
    table = cli("get", "bindings", *token)
    assert (table.row("web-deployment")[2], table.row("w-widget")[2]) == ("5", "3")


def test_tls_needs_the_authority_and_no_error_shows_the_token(cli, serve, tmp_path):
    cert, key = certificate(tmp_path)
    api = serve(tls_cert_file=cert, tls_key_file=key)
    token, trusting = api.token("viewer", "reader"), ("--certificate-authority", cert)
    assert cli("get", "clusters", "--token", token, *trusting).err == "No clusters found.\n"
    failures = {
        "--certificate-authority": cli("get", "clusters", "--token", token, status=3),
        "holds no PEM certificate": cli("get", "clusters", "--token", token, "--certificate-authority", key, status=2),
        "needs a token": cli("get", "clusters", *trusting, status=3),
        "unknown or revoked": cli("get", "clusters", "--token", token + "x", *trusting, status=3),
        "a character that no token has": cli("get", "clusters", "--token", f"{token}\nX: y", *trusting, status=2),
        "is read-only": cli("reschedule", "--all", "--token", token, *trusting, status=3),
        "must hold no user name": cli("get", "clusters", "--server", f"https://me:{token}@127.0.0.1", status=2),
    }
    assert [why for why, result in failures.items() if why not in result.err or token in result.err] == []


def test_a_wrong_address_never_passes_for_a_missing_object(cli, shop, examples):
    skipping = ("delete", "binding", "shop/web", "--ignore-not-found", "--server")
    assert "is no placement server" in cli(*skipping, f"{shop.server.url}/wrong", status=3).err
    assert "must be a URL" in cli(*skipping, "placement.example.com", status=2).err
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert "cannot reach the server" in cli(*skipping, nowhere, status=3).err
        assert "lose staging" in cli("simulate", "-f", examples, "--lose", "staging", "--server", nowhere).out


def test_no_command_falls_back_on_an_empty_local_database(cli, shop, file_of, monkeypatch, sqlite_url):
    for command in ("sync", "drift", "token list"):
        assert "needs the database" in cli(*command.split(), status=2).err
    assert "cannot work through a server" in cli("--server", shop.server.url, "sync", status=2).err
    assert "not both" in cli("get", "clusters", "--server", shop.server.url, "--database-url", sqlite_url, status=2).err
    assert cli("get", "clusters", "--database-url", sqlite_url).row("a")
    monkeypatch.setenv("PLACEMENT_SERVER", "")
    assert "PLACEMENT_SERVER is empty" in cli("apply", "-f", file_of(web()), status=2).err


def test_the_server_of_token_create_still_names_the_kubeconfigs(cli, monkeypatch):
    monkeypatch.setenv("PLACEMENT_SERVER", "https://other.example.com")
    written = cli("token", "create", "ops", "--kubeconfig", "-", "--server", "https://placement.example.com").out
    assert ("server: https://placement.example.com" in written, "other" in written) == (True, False)
    assert cli("token", "create", "ci").out.startswith("plc_")


def test_a_drain_says_when_the_server_has_no_scheduler(cli, shop, monkeypatch):
    monkeypatch.setattr("placement.cli.maintenance._SECONDS_TO_DECIDE", 0)
    result = cli("drain", "a", "--timeout", 0.1, "--token", shop.token("ops", "admin"), status=3)
    assert ("No scheduler is running" in result.err, "waiting for the scheduler" in result.out) == (True, True)


def test_an_argument_that_is_no_text_is_bad_input(cli, shop):
    assert "not UTF-8" in cli("simulate", "--lose", "a\udcff", status=2).err


def test_a_simulation_that_changes_only_the_bindings_of_others_is_empty(cli, shop):
    shown = cli("simulate", "--lose", "a")
    assert ("merger" in shown.out + shown.err, "1" in shown.err) == (False, True)
