"""`join`, `sync`, `serve` and `adopt`."""

import json
from contextlib import closing

import pytest

from tests.builders import binding, cluster
from tests.support.kube import write_kubeconfig
from tests.support.programs import free_port
from tests.support.scripted import ScriptedMember


def test_a_joined_cluster_is_collected_and_what_runs_on_it_adopted(cli, member, file_of):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "solo", "namespace": "default"}}
    member.create(pod | {"spec": {"containers": [{"name": "main", "image": "pause"}]}})
    options = ["--name", "east", "--label", "env=prod,tier=gold", "--region", "eu", "--zone", "a", "--zone", "b"]
    assert cli("join", "--kubeconfig", member.kubeconfig, *options).out.startswith("cluster east joined")
    assert cli("sync").out == "1 of 1 cluster ready\n"
    east = cli("get", "cluster", "east", "-o", "json").json
    assert (east["metadata"]["labels"], east["spec"]["zones"]) == ({"env": "prod", "tier": "gold"}, ["a", "b"])
    assert cli("get", "clusters").row("east")[1:3] == ["Ready", "joined"]

    file = file_of(binding("solo", 1, api="v1/Pod"))
    assert cli("adopt", "-f", file, "--dry-run").row("solo")[2:] == ["adopted", "(dry", "run)", "east=1"]
    assert cli("get", "bindings", "-o", "json").targets == {}
    cli("adopt", "-f", file)
    assert cli("get", "bindings", "-o", "json").targets == {"solo": {"east": 1}}


def test_sync_and_get_say_when_evictions_are_paused(cli, tmp_path):
    contexts = {name: ({"server": f"https://127.0.0.1:{free_port()}"}, {"token": "t"}) for name in "abc"}
    assert cli("join", "--kubeconfig", write_kubeconfig(tmp_path / "config", contexts)).err.count("warning: ") == 3
    result = cli("sync")
    assert (result.out, result.err.count("is not ready")) == ("0 of 3 clusters ready\n", 3)
    assert "evictions are paused" in result.err
    assert "evictions are paused" in cli("get", "clusters").err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("join --kubeconfig absent", "absent"),
        ("join --kubeconfig absent --label prod", "--label: 'prod' has no '='"),
        ("join --kubeconfig absent --label a=1 --label a=2", "--label: a is given two values"),
        ("serve --roles api,sheduler", "--roles: must be"),
        ("serve --roles api scheduler", "unexpected argument 'scheduler'"),
        ("serve --listen nonsense", "nonsense"),
        ("serve -f absent.yaml", "absent.yaml: cannot be read"),
    ],
)
def test_a_bad_start_names_its_cause(cli, arguments, expected):
    assert expected in cli(*arguments.split(), status=2).err


def test_adopt_needs_bindings(cli, file_of):
    assert "nothing to adopt" in cli("adopt", "-f", file_of(cluster("east")), status=2).err


def test_sync_says_when_a_cluster_that_is_still_ready_could_not_be_read(cli, tmp_path):
    with closing(ScriptedMember()) as east:
        kubeconfig = write_kubeconfig(tmp_path / "config", {"east": east.context})
        (joined,) = cli("join", "--kubeconfig", kubeconfig, "-o", "json").json["items"]
        assert joined["metadata"]["name"] == "east"
        assert cli("sync").out == "1 of 1 cluster ready\n"
        east.answers["*"] = 500
        result = cli("sync")
    assert result.out == "1 of 1 cluster ready, but 1 of them could not be read\n"
    assert "cluster east could not be read: /readyz: the server answered 500" in result.err


def test_serve_logs_its_start_up_warnings(daemon, examples, sqlite_url):
    files = ["-f", examples / "fleet.yaml", "-f", examples / "workloads.yaml"]
    served = daemon(*files, env={"PLACEMENT_DATABASE_URL": sqlite_url, "PLACEMENT_LISTN": "x"})
    served.stop()
    details = " ".join(json.loads(line).get("detail", "") for line in served.output().splitlines())
    assert "PLACEMENT_LISTN is not a setting" in details
    assert "no policy matches Deployment shop/web" in details


@pytest.mark.parametrize("mistake", ["--listen=nonsense", "--require-tokens", "--tls-cert-file=absent.crt"])
def test_serve_applies_nothing_when_its_options_are_wrong(cli, examples, mistake):
    cli("serve", "-f", examples, mistake, status=2)
    assert cli("get", "clusters", "-o", "json").json["items"] == []


def test_what_is_joined_from_kubeconfigs_list_is_collected_without_it_and_through_a_proxy(
    cli, scripted, tmp_path, monkeypatch
):
    direct, proxy, unused = scripted(), scripted(), scripted()
    one = write_kubeconfig(tmp_path / "one", {"east": direct.context})
    two = write_kubeconfig(tmp_path / "two", {"west": ({"server": "http://west.invalid"}, {})})
    one.write_text(one.read_text() + "\n---\n")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removeprefix("http://"))
    monkeypatch.setenv("ALL_PROXY", unused.url)
    monkeypatch.setenv("KUBECONFIG", f"{one}:{tmp_path}/absent:{two}")
    assert cli("join").out == "cluster east joined\ncluster west joined\n"

    monkeypatch.delenv("KUBECONFIG")
    assert cli("sync").out == "2 of 2 clusters ready\n"
    assert {request["headers"]["Host"] for request in proxy.requests} == {"west.invalid"}
    assert unused.requests == []


def test_join_says_that_it_reads_only_the_last_kubeconfig(cli, tmp_path):
    unreachable = {"server": f"https://127.0.0.1:{free_port()}"}
    files = [write_kubeconfig(tmp_path / name, {name: (unreachable, {})}) for name in ("one", "two")]
    done = cli("join", "--kubeconfig", files[0], "--kubeconfig", files[1])
    assert (done.out.split(), "only the last --kubeconfig is read" in done.err) == (["cluster", "two", "joined"], True)
