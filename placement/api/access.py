"""Who is calling, and what they may do."""

import base64
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from placement.api.kinds import Resource
from placement.api.status import ApiError
from placement.model.binding import Binding
from placement.model.objects import Object
from placement.service import tokens
from placement.service.tokens import Token
from placement.store.db.database import Store


@dataclass(frozen=True, slots=True)
class Caller:
    """The bearer of a token or, with none, a local user who may do everything."""

    token: Token | None = None

    @property
    def actor(self) -> str:
        return f"token:{self.token.name}" if self.token else "api"

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Those that it is limited to; none when it has no limit."""
        return self.token.namespaces if self.token else ()

    @property
    def role(self) -> str:
        return self.token.role if self.token else "admin"

    def require_read(self, namespace: str = "") -> None:
        """No namespace means the whole fleet. A limited token is refused that, since a shortened list would mislead."""
        if self.namespaces and namespace not in self.namespaces:
            asked = f'namespace "{namespace}"' if namespace else "the whole fleet"
            raise self._refusal(f"is limited to {', '.join(self.namespaces)} and cannot reach {asked}")

    def require_write(self, resource: Resource, namespace: str) -> None:
        self.require_read(namespace)
        if self.role == "reader":
            raise self._refusal("is read-only")
        if not resource.is_binding and self.role != "admin":
            raise self._refusal("cannot write clusters; that needs an admin token")

    def require_content(self, old: Object | None, new: Object) -> None:
        """Refuse the fields through which a binding would reach beyond the caller's rights."""
        if not isinstance(new, Binding) or self.role == "admin":
            return
        # These pick whose quota the binding uses and whose pods and claims it is matched with.
        for namespace in (new.spec.resource.namespace, new.spec.requirements.namespace):
            if namespace:
                self.require_read(namespace)
        granted = isinstance(old, Binding) and _preempts(old) and new.spec.priority <= old.spec.priority
        if _preempts(new) and not granted:
            raise self._refusal("cannot set preemption or raise a preemptor's priority; that needs an admin token")

    def _refusal(self, why: str) -> ApiError:
        return ApiError(403, f"{self.actor} {why}")


def _preempts(binding: Binding) -> bool:
    return binding.spec.extensions.preemption_policy != "Never"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


async def identify(request: Request, store: Store, tokens_required: bool, refusal: int) -> Caller:
    """`refusal` is the status code for a wrong token. A missing one is always 401."""
    secret = _secret(request)
    if not tokens_required:
        _require_local(request)
        # Argo CD, and kubectl over TLS, insist on sending something. A real token keeps its limits even here.
        if not secret.startswith(tokens.PREFIX):
            return Caller()
    if secret and (token := await run_in_threadpool(tokens.authenticate, store, secret)):
        return Caller(token)
    problem = "the token is unknown or revoked" if secret else "a token is required (kubectl sends one only over https)"
    raise ApiError(refusal if secret else 401, problem, headers={"WWW-Authenticate": 'Bearer realm="placement"'})


def _secret(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    # A browser attaches a password to whatever another site makes it send, so a password can only read.
    if scheme.lower() == "basic" and request.method == "GET":
        try:
            return base64.b64decode(value).decode().partition(":")[2].strip()
        except ValueError:
            return ""
    return ""


def _require_local(request: Request) -> None:
    """With no token to check, these two headers are what keeps other sites' pages out of a local server."""
    host = request.headers.get("host", "")
    try:
        local = "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        raise ApiError(403, "the Host header must name a loopback address; to be reached by name, set require_tokens")
    origin = request.headers.get("origin")
    if origin is not None and origin != f"{request.scope['scheme']}://{host}":
        raise ApiError(403, "requests from another origin are refused")
