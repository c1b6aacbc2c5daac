import base64

import pytest
import yaml

from placement.model.errors import AlreadyExistsError, InputError, NotFoundError
from placement.service import tokens

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nY2VydA==\n-----END CERTIFICATE-----\n"


def test_a_token_works_until_it_is_revoked_and_its_secret_is_not_stored(store, clock):
    secret = tokens.create(store, "ci", "writer", ["shop", "bank", "shop"])
    token = tokens.authenticate(store, secret)
    assert (token.name, token.role, token.namespaces) == ("ci", "writer", ("bank", "shop"))
    with store.read() as tx:
        assert secret.removeprefix(tokens.PREFIX) not in str(
            tx.connection.exec_driver_sql("SELECT * FROM tokens").all()
        )

    tokens.revoke(store, "ci")
    assert tokens.authenticate(store, secret) is None
    assert [each.revoked_at for each in tokens.list_tokens(store)] == [clock()]


def test_a_name_is_taken_until_its_token_is_revoked(store):
    first = tokens.create(store, "ci", "reader")
    with pytest.raises(AlreadyExistsError):
        tokens.create(store, "ci", "admin")
    tokens.revoke(store, "ci")
    second = tokens.create(store, "ci", "admin")
    assert (tokens.authenticate(store, first), tokens.authenticate(store, second).role) == (None, "admin")


def test_a_bad_request_stores_nothing(store):
    for request, cause in (
        (("No Good", "reader"), "token name"),
        (("ci", "root"), "reader, writer, admin"),
        (("ci", "reader", [""]), "namespace"),
        (("ci", "admin", ["shop"]), "cannot be limited"),
    ):
        with pytest.raises(InputError, match=cause):
            tokens.create(store, *request)
    with pytest.raises(NotFoundError):
        tokens.revoke(store, "ci")
    assert tokens.list_tokens(store) == []


def test_a_kubeconfig_carries_the_certificate_and_not_a_key_from_the_same_file(tmp_path):
    file = tmp_path / "server.pem"
    file.write_text(f"-----BEGIN PRIVATE KEY-----\na2V5\n-----END PRIVATE KEY-----\n{CERTIFICATE}")
    config = yaml.safe_load(tokens.kubeconfig("https://placement.example:8443", "plc_secret", file))
    assert base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"]).decode() == CERTIFICATE
    assert config["users"][0]["user"] == {"token": "plc_secret"}
    with pytest.raises(InputError, match="must be a URL"):
        tokens.kubeconfig("placement.example:8443", "plc_secret")
    with pytest.raises(InputError, match="No such file"):
        tokens.kubeconfig("https://placement.example", "plc_secret", tmp_path / "missing")
