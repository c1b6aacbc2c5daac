"""Why an API server could not be read, in words that are safe to store and log."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from placement.model.errors import PlacementError

logger = logging.getLogger(__name__)


class ReadError(PlacementError):
    """Its text is our own. What a library, a server or a plugin says may quote a credential, so none is copied.

    Nor does it name the kubeconfig or the context, because conditions are served by the API.
    """

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        """The seconds for which the server asked to be left alone."""

    @property
    def is_lasting(self) -> bool:
        """Whether asking again is of no use until an admin acts: we may not read it, or the server has no such kind."""
        return self.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)

    def about(self, path: str) -> "ReadError":
        """The same fault, with the path that was asked for before its text."""
        return type(self)(f"{path}: {self}", self.status, self.retry_after)


class CredentialsError(ReadError):
    """The fault is in how we reach the server, and says nothing of its health."""


class ThrottledError(ReadError):
    """The server is shedding load, which says nothing of its health either."""


class HistoryGoneError(ReadError):
    """The server no longer has the history that a list or a watch wanted to go on from."""


class UnreachableError(ReadError):
    """No whole answer came in time."""


class SilenceError(UnreachableError):
    """The time ran out with no answer and no refusal."""


class DroppedError(UnreachableError):
    """The connection ended early, as one that was kept alive may at any time."""


def status_fault(status: int, retry_after: float = 0) -> ReadError:
    """What it means that a server answered with this status."""
    match status:
        case HTTPStatus.UNAUTHORIZED:
            return CredentialsError("the credentials were refused (401)", status)
        case HTTPStatus.FORBIDDEN:
            return CredentialsError("the credentials lack the right to read it (403)", status)
        case HTTPStatus.GONE:
            return HistoryGoneError("the server no longer has the history that was asked for (410)", status)
        case HTTPStatus.TOO_MANY_REQUESTS:
            return ThrottledError("the server is throttling requests (429)", status, retry_after)
    return ReadError(f"the server answered {status}", status, retry_after)


def own_fault(error: Exception) -> ReadError:
    """Log a bug of ours. Like bad credentials it says nothing of the server, so it must not count as an outage.

    Its text may hold a secret; its frames cannot.
    """
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("The collector failed", extra={"error": type(error).__name__, "frames": frames})
    return CredentialsError(f"the collector failed with {type(error).__name__}; see its log")


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """For code that takes a reply apart: one of another shape is the server's fault, not a crash."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ReadError(f"{what}: the reply is malformed") from None
