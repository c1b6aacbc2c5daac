"""Reads one context of a kubeconfig file.

The client's own loader is not used. It runs credential plugins with no time limit, goes on anonymously when one fails,
reads a token file only once, and leaves private keys in temporary files.
"""

import base64
import ipaddress
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson
import yaml

from placement.kube.faults import CredentialsError
from placement.model.base import Document

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_FILE_BYTES = 64 * 2**20
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"

_Sections = Mapping[str, Mapping[str, Document]]


@dataclass(frozen=True, slots=True, repr=False)
class Endpoint:
    """Where an API server is, and how to know that it is the right one."""

    url: str
    authority: bytes = b""
    insecure: bool = False
    server_name: str = ""
    proxy: str = ""

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def in_the_clear(self) -> bool:
        return self.url.startswith("http:") and not self.loopback


@dataclass(frozen=True, slots=True, repr=False)
class Credentials:
    """The value of the Authorization header, and a client certificate with its key. Any may be empty."""

    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""


@dataclass(frozen=True, slots=True, repr=False)
class Plugin:
    """A command that prints credentials."""

    command: tuple[str, ...]
    environment: Mapping[str, str]


@dataclass(frozen=True, slots=True, repr=False)
class Context:
    """All that it takes to call one API server."""

    endpoint: Endpoint
    credentials: Credentials = field(default_factory=Credentials)
    plugin: Plugin | None = None
    impersonation: tuple[tuple[str, str], ...] = ()


def context_names(path: Path) -> list[str]:
    return list(_sections(path)["context"])


def read_context(path: Path, name: str) -> Context:
    """Files are read anew on each call, so that a rotated token or certificate is used at once."""
    sections = _sections(path)
    try:
        context = _entry(sections, "context", name)
        cluster = _entry(sections, "cluster", context.get("cluster"))
        user = _entry(sections, "user", context["user"]) if context.get("user") else {}
        endpoint = _endpoint(cluster, path.parent)
        if endpoint.in_the_clear:
            return Context(endpoint)  # Like kubectl, send no credential over a network in the clear.
        credentials = _credentials(user, path.parent)
        needs_plugin = user.get("exec") and not (credentials.authorization or credentials.certificate)
        plugin = _plugin(user["exec"], cluster, endpoint, path.parent) if needs_plugin else None
        return Context(endpoint, credentials, plugin, _impersonation(user))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CredentialsError("the kubeconfig's entries for this context are malformed") from None


def _sections(path: Path) -> _Sections:
    try:
        stat = path.stat()
        with _parsing(path):
            return _parse(path, (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))
    except OSError as error:
        raise CredentialsError(f"the kubeconfig cannot be read: {error.strerror}") from None


@lru_cache(maxsize=4096)
def _parsing(path: Path) -> threading.Lock:
    """Without it, every thread that finds a large file changed would parse it."""
    return threading.Lock()


@lru_cache(maxsize=4096)
def _parse(path: Path, _version: tuple[int, ...]) -> _Sections:
    """Once for each version of a file, which a thousand members may share."""
    try:
        config = yaml.load(_read(path, "the kubeconfig"), _LOADER)
        return {
            kind: {str(entry["name"]): entry.get(kind) or {} for entry in config.get(f"{kind}s") or ()}
            for kind in ("context", "cluster", "user")
        }
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CredentialsError(f"the kubeconfig is not valid YAML{line}") from None
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        raise CredentialsError("the file is not a kubeconfig") from None


def _read(path: Path, what: str) -> bytes:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES or not path.is_file():  # Reading a pipe could block for ever.
            raise CredentialsError(f"{what} must be a regular file of at most 64 MiB")
        return path.read_bytes()
    except OSError as error:
        raise CredentialsError(f"{what} cannot be read: {error.strerror}") from None


def _entry(sections: _Sections, kind: str, name: Any) -> Document:
    if (entry := sections[kind].get(str(name))) is None:
        raise CredentialsError(f"the kubeconfig lacks the {kind} entry that this cluster uses")
    return entry


def _embedded_or_file(entry: Document, name: str, folder: Path) -> bytes:
    if data := entry.get(f"{name}-data"):
        return base64.b64decode(data)
    return _read(folder / entry[name], f"the kubeconfig's {name} file") if entry.get(name) else b""


def _endpoint(cluster: Document, folder: Path) -> Endpoint:
    server = cluster.get("server") or ""
    parts = urlsplit(server if "://" in server else f"https://{server}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise CredentialsError("the kubeconfig's server is not an http or https URL")
    return Endpoint(
        url=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}",
        authority=_embedded_or_file(cluster, "certificate-authority", folder),
        insecure=cluster.get("insecure-skip-tls-verify") is True,
        server_name=str(cluster.get("tls-server-name") or ""),
        proxy=str(cluster.get("proxy-url") or ""),
    )


def _credentials(user: Document, folder: Path) -> Credentials:
    certificate = _embedded_or_file(user, "client-certificate", folder)
    return Credentials(_authorization(user, folder), certificate, _embedded_or_file(user, "client-key", folder))


def _authorization(user: Document, folder: Path) -> str:
    if user.get("tokenFile"):
        return bearer(_read(folder / user["tokenFile"], "the kubeconfig's tokenFile").decode())
    if user.get("token"):
        return bearer(str(user["token"]))
    if user.get("username"):
        return "Basic " + base64.b64encode(f"{user['username']}:{user.get('password', '')}".encode()).decode()
    if provider := user.get("auth-provider"):
        # Refreshing would use up the refresh token, and we never write the new one back.
        if provider.get("name") == "oidc" and (token := (provider.get("config") or {}).get("id-token")):
            return bearer(token)
        raise CredentialsError("the kubeconfig's auth-provider is not supported; use an exec credential plugin")
    return ""


def bearer(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CredentialsError("the token is empty, or has characters that a header cannot hold")
    return f"Bearer {token}"


def _plugin(entry: Document, cluster: Document, endpoint: Endpoint, folder: Path) -> Plugin:
    spec: Document = {"interactive": False}
    if entry.get("provideClusterInfo"):
        extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
        known = {
            "server": endpoint.url,
            "tls-server-name": endpoint.server_name,
            "insecure-skip-tls-verify": endpoint.insecure,
            "certificate-authority-data": base64.b64encode(endpoint.authority).decode(),
            "proxy-url": endpoint.proxy,
            "config": extensions.get(_PLUGIN_EXTENSION),
        }
        spec["cluster"] = {name: value for name, value in known.items() if value}
    request = orjson.dumps({"apiVersion": entry["apiVersion"], "kind": "ExecCredential", "spec": spec}).decode()
    environment = {str(each["name"]): str(each["value"]) for each in entry.get("env") or ()}
    program = str(folder / entry["command"]) if "/" in entry["command"] else entry["command"]
    return Plugin((program, *map(str, entry.get("args") or ())), environment | {"KUBERNETES_EXEC_INFO": request})


def _impersonation(user: Document) -> tuple[tuple[str, str], ...]:
    single = (("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid")))
    groups = (("Impersonate-Group", group) for group in user.get("as-groups") or ())
    return tuple((header, str(value)) for header, value in (*single, *groups) if value)
