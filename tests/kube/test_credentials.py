"""Kubeconfigs, credential plugins and TLS."""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from placement.collector.reader import Reader
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually

PATIENT = 30


def plugin(folder, script, **entry):
    """A user entry whose command is a shell script, named relative to the kubeconfig."""
    path = folder / "plugin"
    path.write_text(f"#!/bin/sh\ncd '{folder}'\necho run >> runs\n{script}\n")
    path.chmod(0o700)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", **entry}}


def prints(**status):
    return f"cat <<'END'\n{json.dumps({'kind': 'ExecCredential', 'status': status})}\nEND"


def runs(folder):
    return len((folder / "runs").read_text().split())


def is_gone(pid):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False)
    return listed.stdout.strip()[:1] in ("", "Z")


def sent(member, header="Authorization"):
    return member.requests[-1]["headers"][header]


def test_a_plugin_runs_once_and_gets_its_arguments(scripted, reader, tmp_path, monkeypatch):
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", "ours")
    member = scripted()
    script = 'echo "$1 $ROLE $PLACEMENT_DATABASE_URL" > given; echo "$KUBERNETES_EXEC_INFO" > info\n'
    entry = {"args": ["a b"], "env": [{"name": "ROLE", "value": "view"}], "provideClusterInfo": True}
    reading = reader({"server": member.url}, plugin(tmp_path, script + prints(token="issued"), **entry))
    assert reading.probe("", PATIENT).ok
    assert reading.probe("", PATIENT).ok
    assert (runs(tmp_path), sent(member)) == (1, "Bearer issued")
    assert (tmp_path / "given").read_text() == "a b view \n"
    spec = json.loads((tmp_path / "info").read_text())["spec"]
    assert spec == {"interactive": False, "cluster": {"server": member.url}}


def test_a_plugin_runs_again_when_its_token_expires(scripted, reader, tmp_path, monkeypatch):
    user = plugin(tmp_path, prints(token="issued", expirationTimestamp="2100-01-01T00:00:00Z"))
    reading = reader({"server": scripted().url}, user)
    reading.probe("", PATIENT)
    monkeypatch.setattr("time.time", lambda: 5e9)
    assert reading.probe("", PATIENT).ok
    assert runs(tmp_path) == 2


def test_a_refused_token_is_replaced_within_the_same_probe(member, reader, tmp_path):
    script = f"if [ $(wc -l < runs) = 1 ]; then\n{prints(token='revoked')}\nelse\n{prints(token=member.token)}\nfi"
    assert reader(member.cluster_entry, plugin(tmp_path, script)).probe("", PATIENT).ok


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo hunter2 >&2; exit 3", "exited with status 3"),
        ("echo hunter2", "did not print an ExecCredential"),
        (prints(), "neither a token nor a client certificate"),
        (prints(token="hunter2\nX-Injected: 1"), "characters that a header cannot hold"),
        ("yes hunter2", "more than 1 MiB"),
        ("read password || exit 4", "exited with status 4"),
    ],
)
def test_a_failing_plugin_stops_the_probe_and_is_not_quoted(scripted, reader, tmp_path, caplog, capfd, script, message):
    member = scripted()
    probe = reader({"server": member.url}, plugin(tmp_path, script)).probe("", PATIENT)
    assert (probe.reason, member.requests) == ("BadCredentials", [])
    assert message in probe.message
    assert "hunter2" not in repr((probe, caplog.text, capfd.readouterr()))


def test_a_missing_plugin_is_named_as_the_cause(scripted, reader):
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./absent"}}
    assert "cannot be started" in reader({"server": scripted().url}, user).probe("", PATIENT).message


def test_a_hanging_plugin_is_ended_with_its_children(scripted, reader, tmp_path, program):
    program("ps")
    reading = reader({"server": scripted().url}, plugin(tmp_path, "sleep 600 & echo $! > child; wait"))
    probe = reading.probe("", 1.5)
    assert (probe.reason, probe.message) == ("BadCredentials", "the credential plugin did not answer in time")
    eventually(lambda: is_gone(int((tmp_path / "child").read_text())))


def test_a_helper_that_a_plugin_leaves_running_is_not_waited_for(scripted, reader, tmp_path):
    user = plugin(tmp_path, "sleep 600 & echo $! > child\n" + prints(token="issued"))
    try:
        assert reader({"server": scripted().url}, user).probe("", PATIENT).ok
    finally:
        os.kill(int((tmp_path / "child").read_text()), 9)


def test_a_token_file_is_trimmed_and_read_each_time(scripted, reader, tmp_path):
    member = scripted()
    reading = reader({"server": member.url}, {"tokenFile": "token"})
    for token in ("first", "second"):
        (tmp_path / "token").write_text(f"{token}\n")
        assert reading.probe("", PATIENT).ok
        assert sent(member) == f"Bearer {token}"


def test_an_edited_kubeconfig_is_used_at_once(scripted, reader, tmp_path):
    old, new = scripted(), scripted()
    reading = reader(*old.context)
    assert reading.probe("", PATIENT).uid == old.uid
    write_kubeconfig(tmp_path / "kubeconfig", {"only": new.context})
    assert reading.probe("", PATIENT).uid == new.uid


@pytest.mark.parametrize(
    ("user", "header", "value"),
    [
        ({"username": "ann", "password": "pw"}, "Authorization", "Basic YW5uOnB3"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "a.b.c"}}}, "Authorization", "Bearer a.b.c"),
        ({"as": "viewer"}, "Impersonate-User", "viewer"),
        ({"as": "viewer", "as-groups": ["readers"]}, "Impersonate-Group", "readers"),
    ],
)
def test_other_kinds_of_user(scripted, reader, user, header, value):
    member = scripted()
    assert reader({"server": member.url}, user).probe("", PATIENT).ok
    assert sent(member, header) == value


def test_no_credential_crosses_a_network_in_the_clear(scripted, reader, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    proxy = scripted()
    cluster = {"server": "http://member.invalid", "proxy-url": proxy.url.replace("//", "//ann:pw@")}
    assert reader(cluster, {"token": "hunter2"}).probe("", PATIENT).ok
    assert proxy.requests[0]["target"] == "http://member.invalid/readyz"
    assert (sent(proxy), sent(proxy, "Proxy-Authorization")) == (None, "Basic YW5uOnB3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read: No such file"),
        ("", "lacks the context entry"),
        ("hunter2", "not a kubeconfig"),
        ("users:\n- {token: hunter2", "not valid YAML at line"),
        ("contexts: []", "lacks the context entry"),
        ("contexts: [{name: mine, context: {cluster: x}}]", "lacks the cluster entry"),
        ("contexts: [{name: mine, context: hunter2}]", "malformed"),
    ],
)
def test_a_broken_kubeconfig_is_described_without_its_path_or_content(tmp_path, text, message):
    path = tmp_path / "private-config"
    if text is not None:
        path.write_text(text)
    probe = Reader(str(path), "mine").probe("", PATIENT)
    assert probe.reason == "BadCredentials"
    assert message in probe.message
    assert not any(word in probe.message for word in ("hunter2", "private-config", "mine"))


@pytest.mark.parametrize("source", ["embedded", "files", "plugin"])
def test_a_client_certificate_works_and_leaves_no_key_behind(member, reader, tmp_path, monkeypatch, source):
    certificate, key = member.client_certificate
    user = {
        "embedded": {
            "client-certificate-data": base64.b64encode(certificate.read_bytes()).decode(),
            "client-key-data": base64.b64encode(key.read_bytes()).decode(),
        },
        "files": {"client-certificate": str(certificate), "client-key": str(key)},
        "plugin": plugin(
            tmp_path, prints(clientCertificateData=certificate.read_text(), clientKeyData=key.read_text())
        ),
    }[source]
    scratch = Path(tempfile.mkdtemp(dir=tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert reader(member.cluster_entry, user).probe("", PATIENT).uid
    assert list(scratch.iterdir()) == []


def test_the_server_must_be_the_one_that_the_kubeconfig_trusts(member, reader):
    cluster, user = member.context
    for untrusted in ({"server": member.url}, cluster | {"tls-server-name": "other.example.com"}):
        probe = reader(untrusted, user).probe("", PATIENT)
        assert probe.reason == "BadCredentials"
        assert "not one that the kubeconfig trusts" in probe.message
    assert reader(cluster | {"tls-server-name": "kubernetes"}, user).probe("", PATIENT).ok
    assert reader({"server": member.url, "insecure-skip-tls-verify": True}, user).probe("", PATIENT).ok


def test_a_key_that_is_not_one_is_bad_credentials(member, reader):
    user = {"client-certificate": str(member.client_certificate[0]), "client-key-data": "aHVudGVyMg=="}
    assert "not a matching, unencrypted PEM pair" in reader(member.cluster_entry, user).probe("", PATIENT).message
