"""Why a member could not be read, in words that are safe to store and log."""

from collections.abc import Iterator
from contextlib import contextmanager

from placement.model.errors import PlacementError


class ReadError(PlacementError):
    """Its text is our own. What a library, a server or a plugin says may quote a credential, so none is copied.

    Nor does it name the kubeconfig or the context, because conditions are served by the API.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class CredentialsError(ReadError):
    """The fault is in how we reach the member, and says nothing of its health."""


class UnreachableError(ReadError):
    """No whole answer came in time."""


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """For code that takes a reply apart: one of another shape is the member's fault, not a crash."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ReadError(f"{what}: the reply is malformed") from None
