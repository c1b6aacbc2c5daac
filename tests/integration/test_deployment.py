"""The Dockerfile, the Compose file and the manifests are valid, and their commands work as plain processes."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import httpx
import pytest
import yaml

from tests.support.commands import PLACEMENT
from tests.support.programs import ROOT, Process, free_port

DEPLOY = ROOT / "config" / "deploy"
INSTRUCTIONS = [line.split(" ", 1) for line in (ROOT / "Dockerfile").read_text().splitlines() if line[:1].isupper()]
IMAGE = dict(INSTRUCTIONS)  # The last of each kind, which is the one in force.
BINDINGS = "/apis/work.karmada.io/v1alpha2/resourcebindings"
FIRST_TOKEN = ["token", "create", "admin", "--role", "admin"]


def run(*command, env=None, cwd=None):
    done = subprocess.run(command, env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_port(value, port):
    """The port that a container has to itself, a test shares with the machine."""
    return value.replace("8080", str(port))


@pytest.fixture
def container(tmp_path):
    """Runs the image's entry point."""
    started = []

    def start(args, env, port):
        command = [PLACEMENT, *(on_port(arg, port) for arg in args)]
        started.append(Process(command, tmp_path / f"{port}.log", env=os.environ | env))
        return started[-1]

    yield start
    for each in started:
        each.stop()


def status(port, path, token="", host="127.0.0.1"):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        return httpx.get(f"http://{host}:{port}{path}", headers=headers, trust_env=False, timeout=30).status_code
    except httpx.TransportError:
        return None


@pytest.fixture
def compose(program, monkeypatch):
    monkeypatch.delenv("POSTGRES_PASSWORD", raising=False)
    flags = ["--file", ROOT / "docker-compose.yml", "--env-file", os.devnull, "--profile", "cli"]
    return [program("docker-compose"), *flags, "config", "--format", "json"]


@pytest.fixture
def manifests(program):
    built = yaml.safe_load_all(run(program("kubectl"), "kustomize", DEPLOY))
    return {(each["kind"], each["metadata"]["name"]): each for each in built}


def test_the_image_installs_from_its_own_files_and_is_not_root(tmp_path):
    source, site, state = tmp_path / "source", tmp_path / "site", tmp_path / "state"
    allowed = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M)
    source.mkdir()
    for kind, words in INSTRUCTIONS:
        if kind == "COPY" and not words.startswith("--from"):
            *names, destination = shlex.split(words)
            for name in names:
                assert name in allowed
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / destination)
    offline = ["--no-build-isolation"] if importlib.util.find_spec("hatchling") else []
    [install] = [shlex.split(words) for kind, words in INSTRUCTIONS if kind == "RUN" and "pip install" in words]
    arguments = install[install.index("install") :]
    assert arguments[arguments.index("--constraint") + 1] == "constraints.txt"
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-compile", *offline, "--target", site, cwd=source)
    shutil.rmtree(source)

    env = {"PYTHONPATH": str(site), "XDG_STATE_HOME": str(state)}
    [entry_point] = json.loads(IMAGE["ENTRYPOINT"])
    where = "from placement.store.db import schema; print(schema.MIGRATIONS)"
    assert run(sys.executable, "-c", where, env=env, cwd=tmp_path).strip() == str(site / "placement" / "migrations")
    run(site / "bin" / entry_point, "sync", env=env, cwd=tmp_path)
    assert (state / "placement" / "placement.db").exists()
    assert int(IMAGE["USER"].partition(":")[0]) > 0


def test_compose_has_no_password_of_its_own(compose):
    refused = subprocess.run(compose, capture_output=True, text=True, check=False)
    assert refused.returncode != 0
    assert "set POSTGRES_PASSWORD" in refused.stderr


def test_composes_commands_bring_up_two_healthy_daemons(compose, container, postgres, postgres_url, program, tmp_path):
    services = json.loads(run(*compose, env={"POSTGRES_PASSWORD": "p@ss/word"}))["services"]
    database = services["postgres"]
    _, check, *flags = database["healthcheck"]["test"]
    run(program(check), *(flag.replace("5432", str(postgres.port)) for flag in flags))

    def environment(service):
        given = service["environment"]
        assert given["PGPASSWORD"] == database["environment"]["POSTGRES_PASSWORD"] == "p@ss/word"
        assert given["PLACEMENT_DATABASE_URL"] == "postgresql://placement@postgres:5432/placement"
        return given | {"PLACEMENT_DATABASE_URL": postgres_url, "HOME": str(tmp_path)}

    def healthy(service, port):
        _, _, *args = service["healthcheck"]["test"]
        command = [sys.executable, *(on_port(arg, port) for arg in args)]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    assert "created" in run(PLACEMENT, *services["migrate"]["command"], env=environment(services["migrate"]))
    token = run(PLACEMENT, *FIRST_TOKEN, env=environment(services["cli"])).strip()
    daemons = [(services[name], free_port()) for name in ("daemon-1", "daemon-2")]
    started = [container(service["command"], environment(service), port) for service, port in daemons]
    for process, (service, port) in zip(started, daemons, strict=True):
        assert service["command"] == json.loads(IMAGE["CMD"])
        assert service["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
        process.wait_until(lambda service=service, port=port: healthy(service, port))
        assert (status(port, BINDINGS), status(port, BINDINGS, token)) == (401, 200)

    postgres.stop()
    assert not healthy(*daemons[0])
    assert [process.stop() for process in started] == [0, 0]


@pytest.mark.parametrize("folder", ["deploy", "karmada/deploy"])
def test_a_real_api_server_accepts_the_manifests(member, program, folder):
    namespace = yaml.safe_load((DEPLOY / "namespace.yaml").read_text())
    member.request("POST", "/api/v1/namespaces", namespace, allow=(409,))
    kubectl = [program("kubectl"), "--kubeconfig", member.admin_kubeconfig, "--warnings-as-errors"]
    accepted = run(
        *kubectl,
        "apply",
        "--server-side",
        "--dry-run=server",
        "--validate=strict",
        "-k",
        ROOT / "config" / folder,
        "-o",
        "name",
    )
    assert {"deployment.apps/placement", "deployment.apps/placement-cli", "service/placement"} < set(accepted.split())


def test_the_pods_commands_pass_their_probes_over_ipv4_and_ipv6(manifests, container, postgres_url, tmp_path):
    port = free_port()

    def unpack(deployment):
        """Its container, and that one's environment with the mounted settings in a folder of the test's."""
        pod = manifests["Deployment", deployment]["spec"]["template"]["spec"]
        [spec] = pod["containers"]
        env = {each["name"]: each.get("value", postgres_url) for each in spec["env"]}
        folder, name = env["PLACEMENT_CONFIG"].rsplit("/", 1)
        [mount] = [each["name"] for each in spec["volumeMounts"] if each["mountPath"] == folder]
        [source] = [each["configMap"]["name"] for each in pod["volumes"] if each["name"] == mount]
        (tmp_path / name).write_text(on_port(manifests["ConfigMap", source]["data"][name], port))
        return spec, env | {"PLACEMENT_CONFIG": str(tmp_path / name), "HOME": str(tmp_path)}

    (daemon, daemon_env), (cli, cli_env) = unpack("placement"), unpack("placement-cli")
    assert (cli["image"], cli["volumeMounts"]) == (daemon["image"], daemon["volumeMounts"])
    assert daemon["ports"] == [{"name": "http", "containerPort": 8080}]
    token = run(PLACEMENT, *FIRST_TOKEN, env=cli_env).strip()
    process = container(daemon["args"], daemon_env, port)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        process.wait_until(lambda probe=probe: status(port, daemon[probe]["httpGet"]["path"]) == 200)
        assert status(port, daemon[probe]["httpGet"]["path"], host="[::1]") == 200
    for host in ("127.0.0.1", "[::1]"):
        assert (status(port, BINDINGS, host=host), status(port, BINDINGS, token, host)) == (401, 200)
    assert process.stop() == 0
