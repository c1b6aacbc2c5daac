"""Kubeconfigs are found, merged and read as the real kubectl does it."""

import base64
import json
import os
import random
import subprocess

import pytest
import yaml

from placement.kube.faults import CredentialsError
from placement.kube.kubeconfig import read_context
from placement.kube.kubeconfig_files import Kubeconfig, find_source

TEXT = """\
apiVersion: v1
kind: Config
clusters:
- name: east
  cluster:
    server: https://east.invalid
contexts:
- name: east
  context: {cluster: east, user: ann}
users:
- name: ann
  user:
    token: first
"""
AS_JSON = json.dumps(yaml.safe_load(TEXT), indent="\t")

FORMS = {
    "a trailing separator": TEXT + "---\n",
    "a leading separator and an end mark": f"# mine\n---\n{TEXT}...\n",
    "a second document": TEXT + "---\n" + TEXT.replace("first", "second"),
    "rubbish after a separator": TEXT + "---\n[oops\n",
    "CRLF": TEXT.replace("\n", "\r\n"),
    "a byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16 from PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "JSON with tabs": AS_JSON,
    "JSON with a mark": AS_JSON.encode("utf-8-sig"),
    "no apiVersion or kind": TEXT.split("\n", 2)[2],
    "null fields": TEXT.replace("    token", "    exec:\n    tokenFile: null\n    token") + "preferences:\n",
    "a key given twice": TEXT + "    token: second\n",
    "an entry with no name": TEXT + "- user: {token: second}\n",
    "an anchor defined twice": "a: &t {token: a}\nb: &t {token: b}\n" + TEXT.replace("token: first", "<<: *t"),
    "an unknown tag": TEXT.replace("first", "!secret first"),
    "names that look like times": TEXT.replace("ann", "12:30").replace(": east", ": 2026-01-02T03:04:05Z"),
    "a token that looks like a date": TEXT.replace("first", "2026-13-45"),
    "an equals sign": TEXT.replace("first", "="),
    "a short flag": TEXT.replace("    server", "    insecure-skip-tls-verify: y\n    server"),
}


@pytest.fixture
def kubectl_view(program, tmp_path, monkeypatch):
    """By context, what kubectl makes of KUBECONFIG: the server, whether it is checked, its authority and the token."""
    monkeypatch.chdir(tmp_path)

    def view():
        command = [program("kubectl"), "config", "view", "--flatten", "-o", "json"]
        printed = subprocess.run(command, env=os.environ | {"HOME": str(tmp_path)}, capture_output=True, check=True)
        config = json.loads(printed.stdout)
        clusters, contexts, users = (
            {each["name"]: each[section] for each in config[f"{section}s"] or ()}
            for section in ("cluster", "context", "user")
        )
        found = {}
        for name, context in contexts.items():
            cluster, user = clusters[context["cluster"]], users[context["user"]]
            authority = base64.b64decode(cluster.get("certificate-authority-data", ""))
            insecure = cluster.get("insecure-skip-tls-verify", False)
            found[name] = (cluster["server"], insecure, authority, f"Bearer {user['token']}")
        return found

    return view


def our_view():
    source = find_source(None)
    contexts = {name: read_context(source, name) for name in Kubeconfig(source).context_names()}
    return {
        name: (each.endpoint.url, each.endpoint.insecure, each.endpoint.authority, each.credentials.authorization)
        for name, each in contexts.items()
    }


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_a_saved_form_means_what_it_does_to_kubectl(kubectl_view, tmp_path, monkeypatch, content):
    (tmp_path / "config").write_bytes(content if isinstance(content, bytes) else content.encode())
    monkeypatch.setenv("KUBECONFIG", "config")
    assert len(our_view()) == 1
    assert our_view() == kubectl_view()


def write_random_file(folder, chance, names):
    """Entries of these names that all say which folder they came from, and refer to those of any file."""
    folder.mkdir()
    (folder / "ca").write_text(f"the authority of {folder.name}")
    config = {"clusters": [], "contexts": [], "users": []}
    for name in names():
        authority = chance.choice([{}, {"certificate-authority": "ca"}, {"certificate-authority": "../last/ca"}])
        config["clusters"].append({"name": name, "cluster": {"server": f"https://{folder.name}/{name}", **authority}})
    for name in names():
        references = {"cluster": chance.choice("abc"), "user": chance.choice("abc")}
        config["contexts"].append({"name": name, "context": references})
    config["users"] = [{"name": name, "user": {"token": f"{folder.name}-{name}"}} for name in names()]
    (folder / "config").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize("seed", range(8))
def test_a_list_of_files_is_merged_as_kubectl_merges_it(kubectl_view, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    for folder in ("one", "two", "three"):
        write_random_file(tmp_path / folder, chance, lambda: chance.sample("abc", chance.randrange(3)))
    write_random_file(tmp_path / "last", chance, lambda: "abc")
    (tmp_path / "empty").touch()
    (tmp_path / "comment").write_text("# nothing yet\n---\n")
    files = ["one/config", "one/config", "two/config", f"{tmp_path}/three/config"]
    files += ["", "absent", "empty", "comment", os.devnull]
    chance.shuffle(files)
    monkeypatch.setenv("KUBECONFIG", ":".join([*files, "last/config"]))
    assert len(our_view()) == 3
    assert our_view() == kubectl_view()


@pytest.fixture
def two_files(tmp_path, monkeypatch):
    """The first does not exist yet."""
    (tmp_path / "mine").mkdir()
    first, second = tmp_path / "mine" / "config", tmp_path / "shared"
    second.write_text(TEXT)
    monkeypatch.setenv("KUBECONFIG", f"{first}:{second}")
    return first, second, find_source(None)


def test_a_change_to_any_file_of_a_list_is_seen_at_once(two_files):
    first, second, source = two_files

    def authorization():
        return read_context(source, "east").credentials.authorization

    assert authorization() == "Bearer first"
    second.write_text(TEXT.replace("first", "rotated"))
    assert authorization() == "Bearer rotated"
    first.write_text("users: [{name: ann, user: {tokenFile: token}}]")
    (first.parent / "token").write_text("my-own\n")
    assert authorization() == "Bearer my-own"
    first.unlink()
    assert authorization() == "Bearer rotated"


def test_a_plugin_is_found_beside_the_file_of_its_user(two_files):
    first, _, source = two_files
    first.write_text("users: [{name: ann, user: {exec: {apiVersion: v1, command: bin/login, args: [12:30, 7]}}}]")
    assert read_context(source, "east").plugin.command == (f"{first.parent}/bin/login", "12:30", "7")


def test_a_broken_file_is_never_passed_over_for_a_later_one(two_files):
    first, second, source = two_files
    first.write_text("users: [{name: ann, user: {token: hunter2")
    with pytest.raises(CredentialsError, match=r"^file 1 of the kubeconfig is not valid YAML at line \d$"):
        read_context(source, "east")
    first.write_text(TEXT)
    second.write_text("[oops")
    assert read_context(source, "east").endpoint.url == "https://east.invalid"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.replace("    server", "\tserver"), "at line 6: the line is indented with a tab"),
        (f"```yaml\n{TEXT}```\n", "at line 1: remove the ``` lines"),
        (TEXT.replace("apiVersion: ", "apiVersion:\xa0"), "at line 2: it has a no-break"),
    ],
    ids=["a tab", "a Markdown fence", "a no-break space"],
)
def test_a_common_slip_is_named(tmp_path, content, cause):
    (tmp_path / "config").write_bytes(content.encode())
    with pytest.raises(CredentialsError, match=cause):
        read_context(str(tmp_path / "config"), "east")


def test_json_may_escape_any_character(tmp_path):
    (tmp_path / "config").write_text(json.dumps(yaml.safe_load(TEXT.replace("name: east\n  con", "name: 🌅\n  con"))))
    assert read_context(str(tmp_path / "config"), "🌅").endpoint.url == "https://east.invalid"


def test_a_stored_path_with_a_colon_is_one_file(tmp_path):
    file = tmp_path / "arn:aws:eks:east"
    file.write_text(TEXT)
    assert read_context(str(file), "east").endpoint.url == "https://east.invalid"


def test_a_token_stands_in_for_a_token_file_that_is_missing(tmp_path):
    (tmp_path / "config").write_text(TEXT + "    tokenFile: token\n")
    assert read_context(str(tmp_path / "config"), "east").credentials.authorization == "Bearer first"
    (tmp_path / "token").write_text("second")
    assert read_context(str(tmp_path / "config"), "east").credentials.authorization == "Bearer second"


def test_a_pipe_and_endless_nesting_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(CredentialsError, match="must be a regular file"):
        read_context(str(tmp_path / "pipe"), "east")
    (tmp_path / "deep").write_text("[" * 100_000)
    with pytest.raises(CredentialsError, match=r"is not (a kubeconfig|valid YAML)"):
        read_context(str(tmp_path / "deep"), "east")
