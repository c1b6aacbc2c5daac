"""Finds the files that `-f` names, and decodes their text."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from placement.manifests.limits import MAX_FILE_BYTES
from placement.model.errors import InputError, Problem

STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")


def find_files(paths: Iterable[str | Path]) -> tuple[list[str], list[Problem]]:
    """Each file once, in the order given, and what is wrong with the other paths."""
    by_identity: dict[str | Path, str] = {}
    problems: list[Problem] = []
    for given in map(str, paths):
        try:
            for file in _files_named_by(given):
                identity = file if file == STANDARD_INPUT else Path(file).resolve()
                by_identity.setdefault(identity, file)
        except InputError as error:
            problems += error.problems
        except OSError as error:
            problems.append(_unreadable(error, str(error.filename or given)))
        except RuntimeError:
            problems.append(Problem("cannot be read: its symbolic links form a loop", place=given))
    return list(by_identity.values()), problems


def _files_named_by(given: str) -> list[str]:
    """A folder stands for the manifests below it, by name."""
    if not given:
        raise InputError("a file's name is empty")
    if "://" in given:
        raise InputError("URLs are not fetched; download the file, or pipe it to -f -")
    if given == STANDARD_INPUT or not Path(given).is_dir():
        return [given]
    files = [str(file) for file in _manifests_below(Path(given), set())]
    if not files:
        raise InputError([Problem("the folder holds no .yaml, .yml or .json file", place=given)])
    return files


def _manifests_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # A link leads back to it.
        return
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        # Hidden entries are editors' copies, .git, or the second copy of each file in a mounted ConfigMap.
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _manifests_below(entry, visited)
        elif entry.suffix.lower() in _SUFFIXES:
            yield entry


def display_name(file: str) -> str:
    return "<stdin>" if file == STANDARD_INPUT else file


def read_text(file: str) -> str:
    """The text of a file or of standard input. Raises InputError."""
    name = display_name(file)
    try:
        if file == STANDARD_INPUT:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
        else:
            with Path(file).open("rb") as stream:
                data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError([_unreadable(error, name)]) from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError([Problem(f"is larger than {MAX_FILE_BYTES >> 20} MiB; split it", place=name)])
    return decode(data, name)


def _unreadable(error: OSError, name: str) -> Problem:
    return Problem(f"cannot be read: {(error.strerror or type(error).__name__).lower()}", place=name)


def decode(data: bytes, name: str) -> str:
    """The text, with LF at the ends of its lines. YAML allows the same encodings as JSON: UTF-8, UTF-16 and UTF-32."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InputError([_undecodable(error, name)]) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` keep their byte-order marks.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def _undecodable(error: UnicodeDecodeError, name: str) -> Problem:
    readable = error.object[: error.start].decode(error.encoding, "replace")
    line = readable.count("\n") + 1
    return Problem(f"is not valid {error.encoding.upper()} text; save the file as UTF-8", place=f"{name}:{line}")
