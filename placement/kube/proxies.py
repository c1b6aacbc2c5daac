"""Which proxy, if any, leads to an API server. The rules are kubectl's, so a member is reached the way kubectl does.

Python's own rules differ: they prefer the lower-case variables, obey ALL_PROXY, and read NO_PROXY another way.
"""

import os
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from placement.kube.faults import CredentialsError

_USUAL_PORTS = {"http": 80, "https": 443}
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h", "socks4", "socks4a")


def proxy_for(server: str, configured: str = "") -> str:
    """The URL of the proxy for a server's URL, with its scheme, or "" to connect directly.

    `configured` is the kubeconfig's `proxy-url`. It always applies, whatever the environment says.
    """
    if configured:
        return _proxy_url(configured, "the kubeconfig's proxy-url")
    variable = "HTTPS_PROXY" if server.startswith("https:") else "HTTP_PROXY"
    proxy = _environment(variable)
    if not proxy or _is_exempt(server, _environment("NO_PROXY")):
        return ""
    return _proxy_url(proxy, variable)


def is_loopback(host: str) -> bool:
    """Whether a connection to this name or address stays on the machine."""
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def _environment(variable: str) -> str:
    return os.environ.get(variable) or os.environ.get(variable.lower(), "")


@lru_cache(maxsize=256)
def _proxy_url(text: str, source: str) -> str:
    """A proxy with no scheme speaks HTTP. The error never quotes the text, which may hold a password."""
    url = text.strip()
    if "://" not in url:
        url = f"http://{url}"
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in _PROXY_SCHEMES and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise CredentialsError(f"{source} is not the URL of a proxy; write it like http://proxy.example.com:3128")
    # kubectl leaves it to a SOCKS proxy to resolve the server's name, which Python's libraries call socks5h.
    scheme = "socks5h" if parts.scheme == "socks5" else parts.scheme
    return f"{scheme}://{parts.netloc}"


@lru_cache(maxsize=4096)
def _is_exempt(server: str, no_proxy: str) -> bool:
    """Whether the server is reached directly although the environment names a proxy."""
    parts = urlsplit(server)
    host = parts.hostname or ""
    if is_loopback(host):
        return True
    port = str(parts.port or _USUAL_PORTS[parts.scheme])
    entries = [entry.strip().lower() for entry in no_proxy.split(",")]
    return any(_covers(entry, host, port) for entry in entries if entry)


def _covers(entry: str, host: str, port: str) -> bool:
    """Whether one entry of NO_PROXY applies to a server. No name is ever resolved for this."""
    if entry == "*":
        return True
    address = _address(host)
    if "/" in entry:
        return address is not None and _is_in_network(address, entry)
    entry_host, entry_port = _split_port(entry)
    if entry_port and entry_port != port:
        return False
    if address is not None:
        return address == _address(entry_host)
    return _is_in_domain(host, entry_host)


def _is_in_network(address: IPv4Address | IPv6Address, network: str) -> bool:
    has_prefix_length = network.partition("/")[2].isdecimal()  # Python would also take a mask, and kubectl does not.
    try:
        return has_prefix_length and address in ip_network(network, strict=False)
    except ValueError:
        return False


def _is_in_domain(host: str, domain: str) -> bool:
    """`example.com` covers itself and every name below it. `.example.com` and `*.example.com` cover only those."""
    if domain.startswith(("*.", ".")):
        return host.endswith(domain.removeprefix("*"))
    return bool(domain) and (host == domain or host.endswith(f".{domain}"))


def _split_port(entry: str) -> tuple[str, str]:
    """The host and the port, which may be empty. An IPv6 address has brackets if, and only if, it has a port."""
    if entry.startswith("[") and "]:" in entry:
        host, _, port = entry.removeprefix("[").partition("]:")
        return host, port
    if entry.count(":") == 1:
        host, _, port = entry.partition(":")
        return host, port
    return entry, ""


@lru_cache(maxsize=4096)
def _address(host: str) -> IPv4Address | IPv6Address | None:
    """None for a name. An IPv4 address written the IPv6 way is that IPv4 address."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address
