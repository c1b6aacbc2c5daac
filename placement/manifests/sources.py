"""Finds the files that `-f` names, and decodes their text."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from placement.manifests.limits import MAX_FILE_BYTES
from placement.model.errors import InputError, Problem

STANDARD_INPUT = "-"
_SUFFIXES = (".yaml", ".yml", ".json")
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def find_files(paths: Iterable[str | Path], problems: list[Problem]) -> list[str]:
    """Each file once, in the order given. A folder stands for the manifests below it, by name."""
    found: dict[str | Path, str] = {}
    for given in map(str, paths):
        try:
            if given == STANDARD_INPUT:
                found[given] = given
            elif not given:
                problems.append(Problem("a file's name is empty"))
            elif "://" in given:
                problems.append(Problem("URLs are not fetched; download the file, or pipe it to -f -"))
            elif not Path(given).is_dir():
                found.setdefault(Path(given).resolve(), given)
            elif files := list(_manifests_below(Path(given), set())):
                for file in files:
                    found.setdefault(file.resolve(), str(file))
            else:
                problems.append(Problem("the folder holds no .yaml, .yml or .json file", place=given))
        except OSError as error:
            problems.append(_unreadable(error, str(error.filename or given)))
        except RuntimeError:
            problems.append(Problem("cannot be read: its symbolic links form a loop", place=given))
    return list(found.values())


def _manifests_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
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
    """UTF-8, or the UTF-16 or UTF-32 that a byte-order mark or the first character shows. Lines end in LF."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"is not valid {encoding.upper()} text; save the file as UTF-8"
        raise InputError([Problem(message, place=f"{name}:{line}")]) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` keep their marks.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) > 1 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"
