"""Stock Kubernetes clients against `placement serve`."""

import json
import os
import subprocess

import pytest
import yaml
from kubernetes import client, config, dynamic, watch

from tests.api.serving import certificate
from tests.builders import EQUAL, binding, cluster
from tests.support.programs import Process, free_port


class Kubectl:
    def __init__(self, program, kubeconfig, folder):
        self.command = [program, "--kubeconfig", kubeconfig, "--cache-dir", folder / "cache"]

    def run(self, line, *documents, code=0, env=None):
        """Documents go to its standard input."""
        done = subprocess.run(
            [*self.command, *line.split()],
            input=yaml.safe_dump_all(documents),
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == code, done.stderr
        return done

    def __call__(self, line, *documents, **options):
        done = self.run(line, *documents, **options)
        assert not done.stderr
        return done.stdout


@pytest.fixture(params=["loopback", "tls"])
def kubeconfig(request, daemon, run_cli, sqlite_url, tmp_path):
    env, file = {"PLACEMENT_DATABASE_URL": sqlite_url}, tmp_path / "kubeconfig"
    if request.param == "loopback":
        clusters = [{"name": "local", "cluster": {"server": daemon(env=env).url}}]
        contexts = [{"name": "local", "context": {"cluster": "local"}}]
        file.write_text(json.dumps({"clusters": clusters, "contexts": contexts, "current-context": "local"}))
        return file
    (cert, key), port = certificate(tmp_path), free_port()
    trust = ["--server", f"https://127.0.0.1:{port}", "--certificate-authority", cert]
    run_cli("token", "create", "ops", "--role", "admin", "--kubeconfig", file, *trust, env=env, check=True)
    daemon("--require-tokens", "--tls-cert-file", cert, "--tls-key-file", key, env=env, port=port)
    return file


def web(replicas):
    return binding("web", replicas, 1, EQUAL, namespace="shop").document()


def test_kubectl_manages_a_fleet(kubeconfig, program, eventually, tmp_path):
    kubectl = Kubectl(program("kubectl"), kubeconfig, tmp_path)
    served = kubectl("api-resources -o name").split()
    assert {"clusters.cluster.karmada.io", "resourcebindings.work.karmada.io"} < set(served)

    fleet = [cluster("east", 16, labels={"env": "prod"}, region="us").document(), cluster("west", 16).document()]
    assert kubectl("apply -f -", {"apiVersion": "v1", "kind": "List", "items": fleet}).count("created") == 2
    assert "created" in kubectl("apply -f -", web(4))
    kubectl("wait -n shop rb/web --for=condition=Scheduled --timeout=60s")
    assert "unchanged" in kubectl("apply -f -", web(4))
    header, row = kubectl("get rb -A").splitlines()
    columns = ["NAMESPACE", "NAME", "SCHEDULED", "REASON", "REPLICAS", "CLUSTERS", "AGE", "CONDITIONS"]
    assert header.split() == columns
    assert row.split()[:6] == ["shop", "web", "True", "Success", "4", "east=2,west=2"]
    assert kubectl("get clusters -l env=prod -o name") == "cluster.cluster.karmada.io/east\n"
    assert kubectl("get clusters --chunk-size=1 -o wide --no-headers").count("declared") == 2

    watcher = Process([*kubectl.command, "get", "rb", "-n", "shop", "-w"], tmp_path / "watch.log")
    try:
        eventually(lambda: "east=2,west=2" in watcher.output())
        assert "+  replicas: 6" in kubectl("diff -f -", web(6), code=1)
        assert "server dry run" in kubectl("apply --dry-run=server -f -", web(8))
        assert "configured" in kubectl("apply -f -", web(6))
        eventually(lambda: "east=3,west=3" in watcher.output())
    finally:
        watcher.stop()
    assert "east=4" not in watcher.output()

    kubectl("label cluster west env=prod")
    kubectl('patch -n shop rb web --type merge -p {"spec":{"replicas":2}}')
    streaming_list = {"KUBE_FEATURE_WatchListClient": "true"}
    kubectl("wait -n shop rb/web --for=condition=Scheduled --timeout=60s", env=streaming_list)
    stored = yaml.safe_load(kubectl("get -n shop rb web -o yaml"))
    assert stored["spec"]["clusters"] == [{"name": "east", "replicas": 1}, {"name": "west", "replicas": 1}]
    assert "env=prod" in kubectl("describe cluster west")
    assert "Scheduled" in kubectl("describe -n shop rb web")
    explained = kubectl("explain rb.spec.placement.spreadConstraints")
    assert "minGroups\t<integer>" in explained
    assert "<Object>" not in kubectl("explain rb.spec")
    assert json.loads(kubectl("create --raw /decide -f -", web(10)))["reason"] == "Success"

    misspelt = web(2)
    misspelt["spec"]["placement"]["clusterAfinity"] = {}
    assert "did you mean clusterAffinity?" in kubectl.run("apply -f -", misspelt, code=1).stderr
    overruled = kubectl.run('patch -n shop rb web --type merge -p {"spec":{"clusters":[]}}')
    assert "Warning: spec.clusters is ignored" in overruled.stderr
    assert "serverside-applied" in kubectl.run("apply --server-side -f -", web(2)).stdout

    assert "still holds shop/web" in kubectl.run("delete cluster east", code=1).stderr
    kubectl.run("delete cluster east --force")
    kubectl("delete -n shop rb web --dry-run=server")
    assert "deleted" in kubectl("delete -n shop rb web")
    assert "shop/web not found" in kubectl.run("get -n shop rb web", code=1).stderr


def test_the_python_client_creates_lists_and_watches(kubeconfig, tmp_path):
    bindings = ("work.karmada.io", "v1alpha2", "shop", "resourcebindings")
    with config.new_client_from_config(str(kubeconfig), persist_config=False) as connection:
        api = client.CustomObjectsApi(connection)
        api.create_cluster_custom_object("cluster.karmada.io", "v1alpha1", "clusters", cluster("east", 16).document())
        start = api.list_namespaced_custom_object(*bindings)["metadata"]["resourceVersion"]
        api.create_namespaced_custom_object(*bindings, web(3))

        watcher = watch.Watch()
        seen = []
        for event in watcher.stream(
            api.list_namespaced_custom_object, *bindings, resource_version=start, timeout_seconds=60
        ):
            seen.append((event["type"], event["object"]["spec"].get("clusters")))
            if len(seen) == 2:
                watcher.stop()
        assert seen == [("ADDED", None), ("MODIFIED", [{"name": "east", "replicas": 3}])]

        assert api.patch_namespaced_custom_object(*bindings, "web", {"spec": {"replicas": 1}})["spec"]["replicas"] == 1
        assert client.VersionApi(connection).get_code().major == "1"
        discovered = dynamic.DynamicClient(connection, cache_file=tmp_path / "discovery.json").resources
        found = discovered.get(api_version="work.karmada.io/v1alpha2", kind="ResourceBinding").get(namespace="shop")
        assert [item.metadata.name for item in found.items] == ["web"]
