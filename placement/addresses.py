"""What the server and its client both need to know of a host."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a host. That is where callers may go without a token."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
