"""Turns a PostgreSQL URL into libpq's connection options.

libpq itself reads the hosts, so a list of them, IPv6 addresses and percent-encoded socket folders mean what they do to
psql. The rest is read as SQLAlchemy reads it, which is more lenient: a password may hold a bare "/" or "%", a user's
name an "@", and an option's value an "=". No error quotes the URL or a parser, since either may show a password.
"""

import re
from urllib.parse import parse_qs, quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from placement.model.errors import InputError

_LOGIN = re.compile(r"(?P<user>[^:/]*)(?::(?P<password>[^@]*))?@")
_AFTER_LOGIN = re.compile(r"(?P<hosts>[^/?]*)/?(?P<database>[^?]*)\??(?P<query>.*)", re.DOTALL)
_HOST_WITH_PORT = re.compile(r"(?P<host>[^:,]*):(?P<port>[0-9]*)")
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_KEYWORDS = "|".join(option.keyword.decode() for option in psycopg.pq.Conninfo.parse(b""))
_OPTION = re.compile(rf"[?&](?:{_KEYWORDS})=[^&]*")


def connection_options(url: str) -> dict[str, str]:
    """Raises InputError, or ValueError if the URL makes no sense at all."""
    login, rest = _split_login(url.partition("://")[2])
    if "@" in _OPTION.sub("", rest):
        # Otherwise the end of the password would be taken for the host, and appear in messages.
        raise InputError("database URL: write an '@' in the password as %40")
    parts = _AFTER_LOGIN.fullmatch(rest)
    assert parts  # Each of its groups may be empty.
    given = login | _hosts(parts["hosts"]) | {"dbname": unquote(parts["database"])} | _query_options(parts["query"])
    options = {name: value for name, value in given.items() if value}
    if not re.fullmatch(r"[0-9,]*", options.get("port", "")):
        raise ValueError("a port is not a number")  # With the host left out, it would be the password.
    return options


def describe_place(options: dict[str, str]) -> str:
    """A URL with only the hosts and the database, to name it in messages."""
    hosts = options.get("host", options.get("hostaddr", "")).split(",")
    ports = options.get("port", "").split(",")
    if len(ports) != len(hosts):
        ports = ports[:1] * len(hosts)
    addresses = ",".join(map(_address, hosts, ports))
    return f"postgresql://{addresses}/{options.get('dbname', '')}".removesuffix("/")


def _address(host: str, port: str) -> str:
    written = f"[{host}]" if ":" in host else quote(host, safe="")
    return f"{written}:{port}" if port else written


def _split_login(text: str) -> tuple[dict[str, str], str]:
    """The user and the password, and the text that follows them."""
    login = _LOGIN.match(text)
    if login is None:
        return {}, text
    before_first_at = text.partition("@")[0]
    if _OPTION.search(before_first_at):  # As in host:5432/db?user=ann@corp, which has no login.
        return {}, text
    return {"user": unquote(login["user"]), "password": unquote(login["password"] or "")}, text[login.end() :]


def _hosts(text: str) -> dict[str, str]:
    """The options `host` and `port`, each a list with commas."""
    escaped = _STRAY_PERCENT.sub("%25", text)  # As before the zone of a link-local address.
    try:
        parsed = conninfo_to_dict(f"postgresql://{escaped}")
    except psycopg.Error:
        raise ValueError("the hosts cannot be read") from None
    options = {name: str(parsed.get(name, "")) for name in ("host", "port")}
    *earlier_ports, last_port = options["port"].split(",")
    if not any(earlier_ports):
        # In h1,h2:6432 the port is that of both. libpq would try 5432 on h1, but this URL has always meant both here.
        options["port"] = last_port
    return options


def _query_options(query: str) -> dict[str, str]:
    """Hosts may also be listed as `host=h1:5432&host=h2:5432`, which is SQLAlchemy's form."""
    given = parse_qs(query)
    options = {name: values[-1] for name, values in given.items()}
    hosts, ports = [], []
    for entry in given.get("host", ()):
        address = None if entry.startswith("/") else _HOST_WITH_PORT.fullmatch(entry)
        hosts.append(address["host"] if address else entry)
        ports.append(address["port"] if address else "")
    if hosts:
        options["host"] = ",".join(hosts)
    if "port" in given or any(ports):
        options["port"] = ",".join(given.get("port", ports))
    if options.get("ssl") == "true":  # JDBC's spelling, which libpq takes in a URL.
        del options["ssl"]
        options.setdefault("sslmode", "require")
    return options
