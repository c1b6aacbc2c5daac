"""Runs a kubeconfig's credential plugin within a deadline, and keeps what it gave until that expires."""

import math
import os
import selectors
import signal
import subprocess
import threading
import time
from datetime import datetime
from typing import NamedTuple

import orjson

from placement.kube.deadline import Deadline
from placement.kube.faults import CredentialsError
from placement.kube.kubeconfig import Credentials, ExecPlugin, bearer

_MARGIN_SECONDS = 10
_POLL_SECONDS = 0.05
_MAX_OUTPUT_BYTES = 2**20
_TOO_SLOW = "the credential plugin did not answer in time"


class _Issued(NamedTuple):
    plugin: ExecPlugin
    credentials: Credentials
    until: float
    """By `time.time`."""


class PluginCache:
    """One member's plugin. Threads that need credentials at the same moment share one run."""

    def __init__(self) -> None:
        self._running = threading.Lock()
        self._last: _Issued | None = None
        self._closed = threading.Event()

    def credentials(self, plugin: ExecPlugin, deadline: Deadline) -> Credentials:
        try:
            while not self._running.acquire(timeout=_POLL_SECONDS):
                deadline.remaining()
            try:
                last = self._last
                if last is None or last.plugin != plugin or last.until <= time.time():
                    last = self._last = _Issued(plugin, *_parse(_run(plugin, deadline.ending_with(self._closed))))
                return last.credentials
            finally:
                self._running.release()
        except TimeoutError:
            raise CredentialsError(_TOO_SLOW) from None

    def forget(self) -> bool:
        """After a refusal. Returns whether there was anything to forget."""
        last, self._last = self._last, None
        return last is not None

    def close(self) -> None:
        """A plugin that is running is dead when this returns, and no other is started."""
        self._closed.set()
        with self._running:
            pass


def _run(plugin: ExecPlugin, deadline: Deadline) -> bytes:
    deadline.remaining()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PLACEMENT_")}
    try:
        process = subprocess.Popen(
            plugin.command,
            env={**inherited, **plugin.environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Plugins are often wrappers, and their children must end with them.
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "its command is malformed"
        raise CredentialsError(f"the credential plugin cannot be started: {cause}") from None
    with process:
        try:
            output = _output(process, deadline)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise CredentialsError(f"the credential plugin exited with status {process.returncode}; kubectl will show why")
    return output


def _output(process: subprocess.Popen[bytes], deadline: Deadline) -> bytes:
    """What it printed until it exited. A child that it leaves behind may hold the pipe open for longer."""
    assert process.stdout
    output = b""
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while len(output) <= _MAX_OUTPUT_BYTES:
            exited = process.poll() is not None
            patience = 0 if exited else min(_POLL_SECONDS, deadline.remaining())
            if selector.select(patience):
                chunk = os.read(process.stdout.fileno(), 65536)
                output += chunk
                if not chunk:
                    selector.unregister(process.stdout)
            elif exited:
                return output
    raise CredentialsError("the credential plugin printed more than 1 MiB")


def _parse(output: bytes) -> tuple[Credentials, float]:
    """The credentials, and until when to use them."""
    try:
        status = orjson.loads(output)["status"]
        token, expiry = status.get("token"), status.get("expirationTimestamp")
        certificate, key = (status.get(name) or "" for name in ("clientCertificateData", "clientKeyData"))
        credentials = Credentials(bearer(token) if token else "", certificate.encode(), key.encode())
        until = datetime.fromisoformat(expiry).timestamp() - _MARGIN_SECONDS if expiry else math.inf
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CredentialsError("the credential plugin did not print an ExecCredential") from None
    if not (token or (certificate and key)):
        raise CredentialsError("the credential plugin gave neither a token nor a client certificate")
    # Short-lived credentials must not cost a run for every request. A refusal brings new ones in any case.
    return credentials, max(until, time.time() + _MARGIN_SECONDS)
