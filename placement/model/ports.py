"""Host ports: the ports of a node that a pod takes for itself."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from placement.model.base import Count, Value, Word, as_word

_EVERY_ADDRESS = ("", "0.0.0.0")


class HostPort(Value):
    """One port of a node. With no `hostIP` it is held on all of the node's addresses."""

    port: Annotated[Count, Field(ge=1, le=65535)]
    """Its number."""
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"
    """Its protocol."""
    host_ip: Word = Field("", alias="hostIP")
    """The node's address that it is held on. If empty, all of them."""

    def __str__(self) -> str:
        address = f"{self.host_ip}:" if self.host_ip else ""
        return f"{address}{self.port}/{self.protocol}"

    def conflicts_with(self, other: "HostPort") -> bool:
        """Whether two pods that ask for these cannot share a node."""
        if self.port != other.port or self.protocol != other.protocol:
            return False
        return self.host_ip == other.host_ip or self.host_ip in _EVERY_ADDRESS or other.host_ip in _EVERY_ADDRESS


@lru_cache(maxsize=4096)
def host_port(port: int, protocol: str = "TCP", host_ip: str = "") -> HostPort:
    """One shared object for equal ports, whose document leaves the defaults out. Raises ValueError."""
    document: dict[str, int | str] = {"port": port}
    if protocol != "TCP":
        document["protocol"] = protocol
    if host_ip not in _EVERY_ADDRESS:
        document["hostIP"] = as_word(host_ip)  # An API server does not check that it is an address.
    return HostPort.model_validate(document)


def in_order(ports: Iterable[HostPort]) -> tuple[HostPort, ...]:
    """Each port once, in a fixed order, so that equal sets of them compare equal."""
    return tuple(sorted(set(ports), key=lambda each: (each.port, each.protocol, each.host_ip)))
