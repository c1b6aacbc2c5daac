"""Lines of text on standard output and standard error. Control characters are escaped, since text may be a user's."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO

from placement.logs import printable

logger = logging.getLogger(__package__)

_warnings_are_logged = ContextVar("warnings_are_logged", default=False)


def show(*lines: str) -> None:
    """Print a result."""
    _write_lines(sys.stdout, lines)


def show_bytes(data: bytes) -> None:
    """Print a result that is already encoded, and safe for a terminal if that is where it goes."""
    _write(sys.stdout, data)


def note(*lines: str) -> None:
    """Tell the user something that is no part of the result, and so stays out of a pipe."""
    _write_lines(sys.stderr, lines)


def warn(warnings: Iterable[object]) -> None:
    if _warnings_are_logged.get():
        for warning in warnings:
            logger.warning("Start-up warning", extra={"detail": str(warning)})
    else:
        note(*(f"warning: {warning}" for warning in warnings))


def remark(remarks: Iterable[str]) -> None:
    """As `warn`, for what calls for no change."""
    if _warnings_are_logged.get():
        for each in remarks:
            logger.info("Start-up note", extra={"detail": each})
    else:
        note(*(f"note: {each}" for each in remarks))


@contextmanager
def warnings_as_logs() -> Iterator[None]:
    """Make `warn` write log records. That is for the daemon, whose standard error is read by a log parser."""
    token = _warnings_are_logged.set(True)
    try:
        yield
    finally:
        _warnings_are_logged.reset(token)


def is_terminal(stream: TextIO | None) -> bool:
    """Python makes a standard stream None if the process was started with it closed."""
    return stream is not None and stream.isatty()


def _write_lines(stream: TextIO | None, lines: Iterable[str]) -> None:
    _write(stream, "".join(f"{printable(line)}\n" for line in lines))


def _write(stream: TextIO | None, data: str | bytes) -> None:
    if stream is None:
        return
    try:
        if isinstance(data, str):
            stream.write(_encodable(data, stream.encoding or "utf-8"))
        else:
            stream.buffer.write(data)
        stream.flush()
    except BrokenPipeError:
        # The reader has all it wants. The command still ends its work and gives its own exit status.
        _discard_further_output(stream)


def _encodable(text: str, encoding: str) -> str:
    """The text with an escape for each character that the stream's encoding lacks, so that printing cannot fail."""
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _discard_further_output(stream: TextIO) -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)
