"""One member as the rest of the product sees it: something to probe and to list."""

import logging
import traceback

from placement.collector.discovery import Discovery
from placement.collector.listing import Listing, list_member
from placement.collector.probe import Probe, identify, probe
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline, Progress
from placement.kube.faults import CredentialsError, ReadError

logger = logging.getLogger(__name__)


class Reader:
    """Keeps connections, credentials and ETags between reads. A probe and a listing may run at once."""

    def __init__(self, kubeconfig: str, context: str) -> None:
        self._connection = Connection(kubeconfig, context)
        self._discovery = Discovery(self._connection)

    def probe(self, uid: str, seconds: float, progress: Progress | None = None) -> Probe:
        """`uid` is the cluster that it must turn out to be, or empty if that is not known yet."""
        try:
            return probe(self._connection, self._discovery, uid, Deadline(seconds, progress))
        except Exception as error:
            return Probe.failed(_our_fault(error))

    def list(self, uid: str, seconds: float, check_seconds: float, progress: Progress | None = None) -> Listing:
        """Raises ReadError. The check at the end is for a kubeconfig that was pointed elsewhere meanwhile."""
        try:
            listing = list_member(self._connection, Deadline(seconds, progress))
            if uid:
                identify(self._connection, Deadline(check_seconds, progress), uid)
        except ReadError:
            raise
        except Exception as error:
            raise _our_fault(error) from None
        return listing

    def close(self) -> None:
        self._connection.close()


def _our_fault(error: Exception) -> ReadError:
    """Like bad credentials, a bug here says nothing of the member. Its text may hold a secret; its frames cannot."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("The collector failed", extra={"error": type(error).__name__, "frames": frames})
    return CredentialsError(f"the collector failed with {type(error).__name__}; see its log")
