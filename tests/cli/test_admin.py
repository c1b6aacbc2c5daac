"""`db upgrade` and `token`."""

from pathlib import Path

import pytest
import yaml

from placement.service import tokens
from placement.store.db.database import Store


@pytest.fixture
def token_of(sqlite_url):
    def authenticate(secret):
        with Store.open(sqlite_url) as store:
            return tokens.authenticate(store, secret)

    return authenticate


def test_upgrade_creates_the_schema_once(cli, database_url):
    assert cli("db", "upgrade", "--database-url", database_url).out.endswith("created\n")
    assert cli("db", "upgrade", "--database-url", database_url).out.endswith("is up to date\n")


def test_a_token_is_printed_once_and_works_until_revoked(cli, token_of):
    secret = cli("token", "create", "ci", "--role", "writer", "-n", "shop,blog").out.strip()
    assert (token_of(secret).role, token_of(secret).namespaces) == ("writer", ("blog", "shop"))
    assert cli("token", "list").row("ci")[:3] == ["ci", "writer", "blog,shop"]
    cli("token", "create", "ci", status=3)
    cli("token", "revoke", "ci")
    assert token_of(secret) is None
    (listed,) = cli("token", "list", "-o", "json").json["items"]
    assert set(listed) == {"name", "role", "namespaces", "maxPriority", "createdAt", "revokedAt"}
    assert listed["revokedAt"]
    assert "not found" in cli("token", "revoke", "absent", status=2).err


def test_a_token_only_reads_by_default_and_heeds_a_namespace_given_first(cli, token_of):
    token = token_of(cli("-n", "shop", "token", "create", "argo").out.strip())
    assert (token.role, token.namespaces) == ("reader", ("shop",))


def test_a_kubeconfig_is_private_and_the_only_copy_of_its_token(cli, token_of):
    result = cli("token", "create", "ci", "--kubeconfig", "ci.yaml", "--server", "https://placement.invalid")
    secret = yaml.safe_load(Path("ci.yaml").read_text())["users"][0]["user"]["token"]
    assert token_of(secret).name == "ci"
    assert secret not in result.out + result.err
    assert Path("ci.yaml").stat().st_mode & 0o777 == 0o600


def test_a_kubeconfig_without_tls_comes_with_a_warning(cli):
    assert (
        "kubectl sends no token to http://127.0.0.1:8080" in cli("token", "create", "a", "--kubeconfig", "a.yaml").err
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "ci --kubeconfig taken.yaml",
        "ci --kubeconfig absent/new.yaml",
        "ci --kubeconfig new.yaml --server nonsense",
        "ci --kubeconfig new.yaml --certificate-authority absent.pem",
        "BAD --kubeconfig new.yaml",
        "ci --server https://placement.invalid",
        "ci --namespace=",
    ],
)
def test_a_failed_creation_leaves_no_token_and_no_file(cli, arguments):
    Path("taken.yaml").write_text("mine")
    cli("token", "create", *arguments.split(), status=2)
    assert cli("token", "list", "-o", "json").json["items"] == []
    assert (Path("taken.yaml").read_text(), Path("new.yaml").exists()) == ("mine", False)


def test_a_kubeconfig_can_go_to_standard_output(cli, token_of):
    printed = cli("token", "create", "ci", "--kubeconfig", "-").out
    assert token_of(yaml.safe_load(printed)["users"][0]["user"]["token"]).name == "ci"
    assert not Path("-").exists()
