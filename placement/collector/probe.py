"""The frequent, cheap look at a member: whether it is ready, which cluster it is, its version and its APIs."""

from dataclasses import dataclass

from placement.collector.discovery import Apis, Discovery
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import CredentialsError, ReadError, UnreachableError, expecting
from placement.model.cluster import BAD_CREDENTIALS

CLUSTER_READY = "ClusterReady"
NOT_REACHABLE = "ClusterNotReachable"
NOT_READY = "ClusterNotReady"

_IDENTITY = "/api/v1/namespaces/kube-system"


@dataclass(frozen=True, slots=True)
class Probe:
    """One look. `reason` and `message` are for the Ready condition. What could not be read is left empty."""

    reason: str
    message: str
    uid: str = ""
    version: str = ""
    apis: Apis | None = None
    discovery_failure: str = ""

    @property
    def ok(self) -> bool:
        return self.reason == CLUSTER_READY

    @classmethod
    def failed(cls, error: ReadError) -> "Probe":
        reason = NOT_REACHABLE if isinstance(error, UnreachableError) else NOT_READY
        reason = BAD_CREDENTIALS if isinstance(error, CredentialsError) else reason
        return cls(reason, str(error), discovery_failure=str(error))


def probe(connection: Connection, discovery: Discovery, known_uid: str, deadline: Deadline) -> Probe:
    """An API server that is not ready is asked nothing more: while it starts, its discovery lacks the custom kinds."""
    try:
        _check_ready(connection, deadline)
        uid = identify(connection, deadline, known_uid)
    except ReadError as error:
        return Probe.failed(error)

    version, apis, failure = _version(connection, deadline.share(0.5)), None, ""
    try:
        apis = discovery.read(deadline)
    except ReadError as error:
        # Anyone may read /readyz. Where kube-system is closed to us, only discovery shows that we are let in.
        if isinstance(error, CredentialsError) and not uid:
            return Probe.failed(error)
        failure = str(error)
    return Probe(CLUSTER_READY, "the API server is ready", uid, version, apis, failure)


def identify(connection: Connection, deadline: Deadline, known_uid: str = "") -> str:
    """The UID of kube-system, which must be `known_uid` if there is one. Empty if it has never been open to us."""
    try:
        namespace = connection.document(_IDENTITY, deadline)
    except ReadError as error:
        if error.status in (403, 404) and not known_uid:
            return ""
        raise
    with expecting(_IDENTITY):
        uid = _word(namespace["metadata"]["uid"])
    if known_uid and uid != known_uid:
        raise CredentialsError(
            "the kubeconfig now leads to a different cluster; restore it, or delete this cluster and join the new one"
        )
    return uid


def _check_ready(connection: Connection, deadline: Deadline) -> None:
    try:
        connection.get("/readyz", deadline, accept="*/*")
    except ReadError as error:
        if error.status != 404:
            raise
        connection.get("/healthz", deadline, accept="*/*")


def _version(connection: Connection, deadline: Deadline) -> str:
    try:
        with expecting("/version"):
            return _word(connection.document("/version", deadline)["gitVersion"])
    except ReadError:
        return ""


def _word(value: str) -> str:
    if not (value.isprintable() and 0 < len(value) <= 253):
        raise ValueError
    return value
