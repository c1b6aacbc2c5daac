"""Reads one context of a kubeconfig: where its API server is, and the credentials to show there.

The client's own loader is not used. It runs credential plugins with no time limit, goes on anonymously when one fails,
reads a token file only once, and leaves private keys in temporary files.
"""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson

from placement.kube.faults import CredentialsError
from placement.kube.kubeconfig_files import Entry, Kubeconfig, as_text, read_small_file
from placement.kube.proxies import is_loopback, proxy_for
from placement.model.base import Document

_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, slots=True, repr=False)
class Endpoint:
    """Where an API server is, and how to know that it is the right one."""

    url: str
    authority: bytes = b""
    insecure: bool = False
    server_name: str = ""
    proxy: str = ""
    """The proxy's URL with its scheme, or empty to connect directly. The environment has already been applied."""

    @property
    def loopback(self) -> bool:
        return is_loopback(urlsplit(self.url).hostname or "")

    @property
    def in_the_clear(self) -> bool:
        """Whether requests cross a network unencrypted."""
        return self.url.startswith("http:") and not self.loopback


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    """The value of the Authorization header, and a client certificate with its key. Any may be empty."""

    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""


@dataclass(frozen=True, slots=True, repr=False)
class ExecPlugin:
    """A command that prints credentials."""

    command: tuple[str, ...]
    environment: Mapping[str, str]


@dataclass(frozen=True, slots=True, repr=False)
class Context:
    """All that it takes to call one API server."""

    endpoint: Endpoint
    credentials: Credentials = field(default_factory=Credentials)
    plugin: ExecPlugin | None = None
    impersonation: tuple[tuple[str, str], ...] = ()


class _Entries(NamedTuple):
    context: Entry
    cluster: Entry
    user: Entry


def read_context(source: str, name: str) -> Context:
    """`source` is the stored text that names the kubeconfig's files. Raises CredentialsError.

    The files are looked at on each call, so that an edit or a rotated token is used at once.
    """
    with _well_formed():
        _, cluster, user = _entries(source, name)
        endpoint = _endpoint(cluster)
        if endpoint.in_the_clear:
            return Context(endpoint)  # Like kubectl, send no credential over a network in the clear.
        credentials = _credentials(user)
        has_own_credentials = bool(credentials.authorization or credentials.certificate)
        plugin = None
        if user.fields.get("exec") and not has_own_credentials:
            plugin = _plugin(user, cluster, endpoint)
        return Context(endpoint, credentials, plugin, _impersonation(user.fields))


def defining_files(source: str, name: str) -> frozenset[str]:
    """The files that give a context its own entry, its cluster's and its user's. Raises CredentialsError."""
    with _well_formed():
        return frozenset(entry.file for entry in _entries(source, name))


def bearer(token: str) -> str:
    """The Authorization header for a token."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CredentialsError("the token is empty, or has characters that a header cannot hold")
    return f"Bearer {token}"


@contextmanager
def _well_formed() -> Iterator[None]:
    """For code that takes entries apart: a field of another type is the file's fault, not a crash."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CredentialsError("the kubeconfig's entries for this context are malformed") from None


def _entries(source: str, name: str) -> _Entries:
    kubeconfig = Kubeconfig(source)
    context = kubeconfig.entry("context", name)
    cluster = kubeconfig.entry("cluster", as_text(context.fields.get("cluster")))
    user_name = as_text(context.fields.get("user"))
    if not user_name:
        return _Entries(context, cluster, user=Entry({}, context.file))
    return _Entries(context, cluster, kubeconfig.entry("user", user_name))


def _endpoint(cluster: Entry) -> Endpoint:
    url = _server_url(as_text(cluster.fields.get("server")))
    return Endpoint(
        url=url,
        authority=_embedded_or_file(cluster, "certificate-authority"),
        insecure=cluster.fields.get("insecure-skip-tls-verify") in (True, "y", "Y"),  # PyYAML leaves these as text.
        server_name=as_text(cluster.fields.get("tls-server-name")),
        proxy=proxy_for(url, as_text(cluster.fields.get("proxy-url"))),
    )


def _server_url(server: str) -> str:
    """With a scheme, and with neither a login nor a final slash. It is stored, and shown by the API."""
    parts = urlsplit(server if "://" in server else f"https://{server}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise CredentialsError("the kubeconfig's server is not an http or https URL")
    host_and_port = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host_and_port}{parts.path.rstrip('/')}"


def _credentials(user: Entry) -> Credentials:
    certificate = _embedded_or_file(user, "client-certificate")
    return Credentials(_authorization(user), certificate, _embedded_or_file(user, "client-key"))


def _embedded_or_file(entry: Entry, name: str) -> bytes:
    """The content of `NAME-data`, or else of the file that `NAME` names, or else nothing."""
    embedded = entry.fields.get(f"{name}-data")
    if embedded:
        return base64.b64decode(embedded)
    if entry.fields.get(name):
        return _named_file(entry, name)
    return b""


def _named_file(entry: Entry, name: str) -> bytes:
    try:
        return read_small_file(entry.path(name))
    except OSError as error:
        raise CredentialsError(f"the kubeconfig's {name} file cannot be read: {error.strerror}") from None


def _authorization(user: Entry) -> str:
    """The value of the Authorization header, or "" for a user that has no token or password."""
    fields = user.fields
    if fields.get("tokenFile"):
        try:
            return bearer(_named_file(user, "tokenFile").decode())
        except CredentialsError:
            if not fields.get("token"):  # As for kubectl, a token stands in for a file that cannot be used.
                raise
    if fields.get("token"):
        return bearer(as_text(fields["token"]))
    if fields.get("username"):
        login = f"{as_text(fields['username'])}:{as_text(fields.get('password'))}"
        return f"Basic {base64.b64encode(login.encode()).decode()}"
    if fields.get("auth-provider"):
        return bearer(_id_token(fields["auth-provider"]))
    return ""


def _id_token(provider: Document) -> str:
    """It is used as it is. Refreshing would use up the refresh token, and the new one is never written back."""
    token = (provider.get("config") or {}).get("id-token")
    if provider.get("name") != "oidc" or not token:
        raise CredentialsError("the kubeconfig's auth-provider is not supported; use an exec credential plugin")
    return as_text(token)


def _plugin(user: Entry, cluster: Entry, endpoint: Endpoint) -> ExecPlugin:
    given = user.fields["exec"]
    program = given["command"]
    if "/" in program:  # A bare name is looked for on PATH.
        program = Entry(given, user.file).path("command")
    arguments = [as_text(argument) for argument in given.get("args") or ()]

    spec: Document = {"interactive": False}
    if given.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster, endpoint)
    request = {"apiVersion": given["apiVersion"], "kind": "ExecCredential", "spec": spec}
    environment = {as_text(each["name"]): as_text(each.get("value")) for each in given.get("env") or ()}
    environment["KUBERNETES_EXEC_INFO"] = orjson.dumps(request).decode()
    return ExecPlugin((program, *arguments), environment)


def _cluster_info(cluster: Entry, endpoint: Endpoint) -> Document:
    """What a plugin is told of its cluster, if it asks."""
    extensions = {each["name"]: each.get("extension") for each in cluster.fields.get("extensions") or ()}
    known = {
        "server": endpoint.url,
        "tls-server-name": endpoint.server_name,
        "insecure-skip-tls-verify": endpoint.insecure,
        "certificate-authority-data": base64.b64encode(endpoint.authority).decode(),
        "proxy-url": cluster.fields.get("proxy-url"),  # The plugin has the environment's for itself.
        "config": extensions.get(_PLUGIN_EXTENSION),
    }
    return {name: value for name, value in known.items() if value}


def _impersonation(user: Document) -> tuple[tuple[str, str], ...]:
    """The headers that ask the server to treat the caller as someone else."""
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or ()]
    return tuple((header, as_text(value)) for header, value in headers if value)
