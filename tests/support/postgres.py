"""A real PostgreSQL server on loopback."""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import psycopg

from tests.support.programs import Process, free_port, program

_OPTIONS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=200")


class Postgres:
    """A `durable` one waits for the disk at each commit, as in production."""

    def __init__(self, *, durable: bool = False) -> None:
        self._options = [f"--{option}" for option in (*_OPTIONS, f"fsync={durable}")]
        initdb, self._program = program("initdb"), program("postgres")
        self.port = free_port()
        self._numbers = itertools.count()
        self._process: Process | None = None
        # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="placement-postgres-"))
        self._as: dict[str, Any] = {"cwd": self._folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        # Most production databases sort text by a language's rules, not by bytes.
        collation = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        command = [initdb, "--pgdata=data", "--username=placement", "--auth=trust", "--no-sync", *collation]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **self._as)
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stderr}")

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://placement@127.0.0.1:{self.port}/{database}"

    def start(self) -> None:
        """Does nothing if it is running."""
        if self._process and self._process.running:
            return
        command = [self._program, "-D", "data", "-p", str(self.port), *self._options]
        self._process = Process(command, self._folder / "log", **self._as)
        self._process.wait_until(self._answers)

    def stop(self, *, crash: bool = False) -> None:
        """Drop every connection and exit. After a `crash` the next start replays the write-ahead log."""
        if self._process:
            self._process.stop(signal.SIGQUIT if crash else signal.SIGINT)

    def restart(self, *, crash: bool = False) -> None:
        self.stop(crash=crash)
        self.start()

    def create_database(self, copy_of: str | None = None) -> str:
        """The URL of a new database, which is empty unless it is a copy of the one at another URL."""
        name = f"test_{next(self._numbers)}"
        template = _name_in(copy_of) if copy_of else "template1"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE {_name_in(url)} WITH (FORCE)")

    def close(self) -> None:
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def _execute(self, statement: str) -> None:
        self.start()
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


def _name_in(url: str) -> str:
    return url.rpartition("/")[2]
