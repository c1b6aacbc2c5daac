"""The frequent, cheap look at a member: whether it is ready, which cluster it is, its version and its APIs."""

from dataclasses import dataclass
from http import HTTPStatus

from placement.collector.discovery import Apis, Discovery
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import (
    CredentialsError,
    ReadError,
    SilenceError,
    ThrottledError,
    UnreachableError,
    expecting,
)
from placement.model.cluster import BAD_CREDENTIALS

CLUSTER_READY = "ClusterReady"
NOT_REACHABLE = "ClusterNotReachable"
NOT_READY = "ClusterNotReady"
THROTTLED = "Throttled"
"""Never a reason of the Ready condition: such a probe leaves that as it is."""

_IDENTITY = "/api/v1/namespaces/kube-system"
_READY_MESSAGE = "the API server is ready"
_LONGEST_WORD = 253


@dataclass(frozen=True, slots=True)
class Probe:
    """One look. `reason` and `message` are for the Ready condition. What could not be read is left empty."""

    reason: str
    message: str
    uid: str = ""
    version: str = ""
    apis: Apis | None = None
    discovery_failure: str = ""
    too_busy: bool = False
    """The server shed or queued our requests, so it is not known which cluster it is."""

    @property
    def ok(self) -> bool:
        return self.reason == CLUSTER_READY

    @property
    def tells_health(self) -> bool:
        return self.reason != THROTTLED

    @classmethod
    def failed(cls, error: ReadError) -> "Probe":
        match error:
            case CredentialsError():
                reason = BAD_CREDENTIALS
            case ThrottledError():
                reason = THROTTLED
            case UnreachableError():
                reason = NOT_REACHABLE
            case _:
                reason = NOT_READY
        return cls(reason, str(error), discovery_failure=str(error), too_busy=reason == THROTTLED)


def probe(connection: Connection, discovery: Discovery, known_uid: str, deadline: Deadline) -> Probe:
    """An API server that is not ready is asked nothing more: while it starts, its discovery lacks the custom kinds."""
    try:
        _check_ready(connection, deadline)
    except ReadError as error:
        return Probe.failed(error)

    try:
        uid = identify(connection, deadline, known_uid)
    except ReadError as error:
        if _is_from_load(error):
            return Probe(CLUSTER_READY, _READY_MESSAGE, discovery_failure=str(error), too_busy=True)
        return Probe.failed(error)

    # Each request costs about a millisecond, and a large fleet is probed dozens of times a second.
    in_full = not (discovery.is_steady and discovery.version)
    if in_full:
        discovery.version = _version(connection, deadline.share(0.5))
    version = discovery.version
    try:
        apis = discovery.read(deadline, core_too=in_full)
    except ReadError as error:
        # Anyone may read /readyz. Where kube-system is closed to us, only discovery shows that we are let in.
        if isinstance(error, CredentialsError) and not uid:
            return Probe.failed(error)
        return Probe(CLUSTER_READY, _READY_MESSAGE, uid, version, discovery_failure=str(error))
    return Probe(CLUSTER_READY, _READY_MESSAGE, uid, version, apis)


def identify(connection: Connection, deadline: Deadline, known_uid: str = "") -> str:
    """The UID of kube-system, which must be `known_uid` if there is one. Empty if it has never been open to us."""
    try:
        namespace = connection.document(_IDENTITY, deadline)
    except ReadError as error:
        if error.is_lasting and not known_uid:
            return ""
        raise
    with expecting(_IDENTITY):
        uid = _word(namespace["metadata"]["uid"])
    if known_uid and uid != known_uid:
        raise CredentialsError(
            "the kubeconfig now leads to a different cluster; restore it, or delete this cluster and join the new one"
        )
    return uid


def _is_from_load(error: ReadError) -> bool:
    """A busy server exempts only its health paths. It sheds other requests, or queues them past our deadline.

    Only the API server itself sheds with a 429. A gateway before it answers 503 or 504, and etcd behind it causes 500.
    """
    is_server_error = error.status is not None and error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return is_server_error or isinstance(error, ThrottledError | SilenceError)


def _check_ready(connection: Connection, deadline: Deadline) -> None:
    try:
        connection.get("/readyz", deadline, accept="*/*")
    except ReadError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        connection.get("/healthz", deadline, accept="*/*")


def _version(connection: Connection, deadline: Deadline) -> str:
    try:
        with expecting("/version"):
            return _word(connection.document("/version", deadline)["gitVersion"])
    except ReadError:
        return ""


def _word(value: str) -> str:
    """Raises ValueError for text that is not fit to store and show."""
    if not (value.isprintable() and 0 < len(value) <= _LONGEST_WORD):
        raise ValueError
    return value
