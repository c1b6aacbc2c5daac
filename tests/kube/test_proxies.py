"""The proxy is chosen by kubectl's rules. No test here makes a connection."""

import json
import os

import pytest

from placement.kube.faults import CredentialsError
from placement.kube.kubeconfig import read_context
from placement.kube.proxies import proxy_for
from tests.support.kube import write_kubeconfig

SERVER = "https://api.east.test:6443"
PROXY = "http://proxy.test:3128"

VARIABLES = [
    (SERVER, {"HTTPS_PROXY": "proxy.test:3128"}, PROXY),
    (SERVER, {"https_proxy": f"{PROXY}/"}, PROXY),
    (SERVER, {"HTTPS_PROXY": "ann:pw@[2001:db8::9]:3128"}, "http://ann:pw@[2001:db8::9]:3128"),
    (SERVER, {"HTTPS_PROXY": PROXY, "https_proxy": "other.test:1"}, PROXY),
    (SERVER, {"HTTPS_PROXY": "", "https_proxy": PROXY}, PROXY),
    (SERVER, {"HTTPS_PROXY": "socks5://proxy.test:1080"}, "socks5h://proxy.test:1080"),
    (SERVER, {"ALL_PROXY": PROXY, "all_proxy": PROXY}, ""),
    (SERVER, {"HTTP_PROXY": PROXY}, ""),
    (SERVER, {"HTTPS_PROXY": PROXY, "no_proxy": "east.test"}, ""),
    (SERVER, {"HTTPS_PROXY": PROXY, "no_proxy": "east.test", "NO_PROXY": "west.test"}, PROXY),
    ("http://api.east.test", {"HTTP_PROXY": PROXY}, PROXY),
    ("http://api.east.test", {"HTTPS_PROXY": PROXY}, ""),
    ("https://localhost:6443", {"HTTPS_PROXY": PROXY}, ""),
    ("https://127.0.0.2:6443", {"HTTPS_PROXY": PROXY}, ""),
    ("https://[::1]:6443", {"HTTPS_PROXY": PROXY}, ""),
]
EXEMPTIONS = [
    (SERVER, "*", True),
    (SERVER, "west.test , API.East.Test", True),
    (SERVER, "east.test", True),
    (SERVER, ".east.test", True),
    (SERVER, "*.east.test", True),
    (SERVER, "east.test:6443", True),
    (SERVER, "east.test:443", False),
    (SERVER, ".api.east.test", False),
    (SERVER, "*.api.east.test", False),
    (SERVER, "st.test", False),
    (SERVER, "api.*", False),
    (SERVER, "west.test east.test", False),
    (SERVER, ",:6443,", False),
    (SERVER, "https://api.east.test:6443", False),
    ("https://api.east.test", "east.test:443", True),
    ("https://203.0.113.7:6443", "203.0.113.7", True),
    ("https://203.0.113.7:6443", "203.0.113.7:6443", True),
    ("https://203.0.113.7:6443", "203.0.113.7:443", False),
    ("https://203.0.113.7:6443", "203.0.113.99/24", True),
    ("https://203.0.113.7:6443", "203.0.113.128/25", False),
    ("https://203.0.113.7:6443", "203.0.113.0/255.255.255.0", False),
    ("https://203.0.113.7:6443", "113.7,203.0.113.*", False),
    ("https://203.0.113.7:6443", "::ffff:203.0.113.7", True),
    ("https://[2001:db8::7]:6443", "2001:db8:0::7", True),
    ("https://[2001:db8::7]:6443", "[2001:db8::7]:6443", True),
    ("https://[2001:db8::7]:6443", "[2001:db8::7]", False),
    ("https://[2001:db8::7]:6443", "2001:db8::/32", True),
    ("https://[2001:db8::7]:6443", "0.0.0.0/0", False),
]


@pytest.fixture(autouse=True)
def _no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(("server", "variables", "proxy"), VARIABLES)
def test_the_variables_choose_the_proxy(monkeypatch, server, variables, proxy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(server) == proxy


@pytest.mark.parametrize(("server", "no_proxy", "is_exempt"), EXEMPTIONS)
def test_no_proxy_exempts_the_servers_that_it_covers(monkeypatch, server, no_proxy, is_exempt):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(server) == ("" if is_exempt else PROXY)


def test_the_kubeconfigs_proxy_applies_whatever_the_environment_says(monkeypatch, tmp_path):
    monkeypatch.setenv("HTTPS_PROXY", "other.test:1")
    monkeypatch.setenv("NO_PROXY", "*")
    file = write_kubeconfig(tmp_path / "config", {"east": ({"server": "https://localhost", "proxy-url": PROXY}, {})})
    assert read_context(str(file), "east").endpoint.proxy == PROXY


def test_the_environments_proxy_is_the_endpoints_and_is_not_told_to_a_plugin(monkeypatch, tmp_path):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    user = {"exec": {"apiVersion": "v1", "command": "login", "provideClusterInfo": True}}
    context = read_context(str(write_kubeconfig(tmp_path / "config", {"east": ({"server": SERVER}, user)})), "east")
    assert context.endpoint.proxy == PROXY
    assert json.loads(context.plugin.environment["KUBERNETES_EXEC_INFO"])["spec"]["cluster"] == {"server": SERVER}


@pytest.mark.parametrize("value", ["ann:hunter2@proxy.test:port", "ftp://ann:hunter2@proxy.test", "http://", "[::"])
def test_a_malformed_proxy_is_named_without_its_password_and_never_bypassed(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(CredentialsError, match="HTTPS_PROXY is not the URL of a proxy") as raised:
        proxy_for(SERVER)
    assert "hunter2" not in str(raised.value)
