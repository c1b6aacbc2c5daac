"""One member as the rest of the product sees it: something to probe and to list."""

from placement.collector.discovery import Discovery
from placement.collector.full_listing import FullListing, list_member
from placement.collector.probe import Probe, identify, probe
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline, Progress
from placement.kube.faults import ReadError, own_fault


class Reader:
    """Keeps connections, credentials and ETags between reads. A probe and a listing may run at once."""

    def __init__(self, kubeconfig: str, context: str, proxy_path: str = "") -> None:
        self.connection = Connection(kubeconfig, context, proxy_path)
        self._discovery = Discovery(self.connection)

    def probe(self, uid: str, seconds: float, progress: Progress | None = None) -> Probe:
        """`uid` is the cluster that it must turn out to be, or empty if that is not known yet."""
        try:
            return probe(self.connection, self._discovery, uid, Deadline(seconds, progress))
        except Exception as error:
            return Probe.failed(own_fault(error))

    def list(self, uid: str, seconds: float, check_seconds: float, progress: Progress | None = None) -> FullListing:
        """Raises ReadError. The check at the end is for a kubeconfig that was pointed elsewhere meanwhile."""
        try:
            listing = list_member(self.connection, Deadline(seconds, progress))
            if uid:
                identify(self.connection, Deadline(check_seconds, progress), uid)
        except ReadError:
            raise
        except Exception as error:
            raise own_fault(error) from None
        return listing

    def close(self) -> None:
        self.connection.close()
