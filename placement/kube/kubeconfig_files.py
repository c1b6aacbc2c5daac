"""Finds the files of a kubeconfig, and merges their entries as kubectl does.

A *source* is the text that is stored for a joined cluster: the absolute path of one file, or a JSON array of such
paths. No absolute path starts with "[", so a path may hold any character, the ":" of KUBECONFIG too.
"""

import json
import os
import stat
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import yaml

from placement.kube.faults import CredentialsError
from placement.kube.kubeconfig_yaml import first_document
from placement.model.base import Document
from placement.model.errors import InputError, Problem
from placement.syntax_hints import yaml_mistake

Section = Literal["context", "cluster", "user"]

_MAX_FILE_BYTES = 64 * 2**20


class KubeconfigFileError(CredentialsError):
    """A fault in one file. The text may be served by the API, so only `file` has the path."""

    def __init__(self, message: str, file: str) -> None:
        super().__init__(message)
        self.file = file


class Entry(NamedTuple):
    """A context, a cluster or a user, with the file that has it."""

    fields: Document
    file: str

    def path(self, field: str) -> str:
        """The file that a field names. A relative path starts from the folder of this entry's own file."""
        return os.path.normpath(Path(self.file).parent / as_text(self.fields[field]))


def find_source(given: Path | None) -> str:
    """The source for the file that was given, or else for those in KUBECONFIG, or else for ~/.kube/config.

    Links are not resolved: a mounted Secret is a link whose target changes with every update.
    """
    if given is not None:
        files = [Path(os.path.expanduser(given))]  # noqa: PTH111  Path.expanduser raises for an unknown user.
    elif os.environ.get("KUBECONFIG"):
        files = _listed_files(os.environ["KUBECONFIG"])
    else:
        files = [_home_file()]
    paths = list(dict.fromkeys(str(file.absolute()) for file in files))
    for path in paths:
        if path != path.encode(errors="replace").decode():
            raise InputError([Problem("a kubeconfig's path must be valid UTF-8; rename it", place=ascii(path))])
    return paths[0] if len(paths) == 1 else json.dumps(paths, ensure_ascii=False)


def _listed_files(variable: str) -> list[Path]:
    files = [Path(name) for name in variable.split(os.pathsep) if name]
    if not any(os.path.lexists(file) for file in files):
        raise InputError([Problem(f"none of its files exists: {variable}", place="KUBECONFIG")])
    return files


def _home_file() -> Path:
    file = Path(os.path.expanduser("~/.kube/config"))  # noqa: PTH111  Path.expanduser raises if there is no home.
    if not os.path.lexists(file):
        raise InputError(f"there is no {file}; name a kubeconfig with --kubeconfig, or set KUBECONFIG")
    return file


@lru_cache(maxsize=1024)
def files_of(source: str) -> tuple[str, ...]:
    """The paths of a source, in the order in which they are searched."""
    if not source.startswith("["):
        return (source,)
    try:
        return tuple(str(path) for path in json.loads(source))
    except ValueError:
        raise CredentialsError("the stored list of kubeconfig files is damaged; join the cluster again") from None


class Kubeconfig:
    """The merged entries of a source, as its files are now. Make a new one to see later edits.

    The first file that has an entry of some name gives the whole of it. A file is looked at only when the ones before
    it lack an entry, so a long list costs little, and a broken file does not hold up the members before it.
    """

    def __init__(self, source: str) -> None:
        self._files = files_of(source)
        self._read: list[_Sections] = []

    def context_names(self) -> list[str]:
        """Every context once, in the order of the files."""
        names: dict[str, None] = {}
        for position in range(len(self._files)):
            names.update(dict.fromkeys(self._sections(position)["context"]))
        return list(names)

    def entry(self, section: Section, name: str) -> Entry:
        """Raises CredentialsError if no file has it."""
        for position, file in enumerate(self._files):
            fields = self._sections(position)[section].get(name)
            if fields is not None:
                return Entry(fields, file)
        raise CredentialsError(f"the kubeconfig lacks the {section} entry that this cluster uses")

    def _sections(self, position: int) -> "_Sections":
        """Every search starts at the first file, so the one asked for has been read or is the next to be."""
        if position == len(self._read):
            self._read.append(self._read_file(position))
        return self._read[position]

    def _read_file(self, position: int) -> "_Sections":
        file = self._files[position]
        is_one_of_several = len(self._files) > 1
        try:
            parsed = _cached_file(file).current()
        except OSError as error:
            if is_one_of_several and isinstance(error, FileNotFoundError):
                return _NO_ENTRIES
            parsed = _Parsed(_NO_ENTRIES, f"cannot be read: {error.strerror}")
        if parsed.fault:
            subject = f"file {position + 1} of the kubeconfig" if is_one_of_several else "the kubeconfig"
            raise KubeconfigFileError(f"{subject} {parsed.fault}", file)
        return parsed.sections


def current_context(file: str) -> str:
    """The one that kubectl would use, or "" if the file names none or cannot be read."""
    try:
        return _cached_file(file).current().current_context
    except OSError:
        return ""


def read_small_file(path: str) -> bytes:
    """Raises OSError, also for a pipe or a device, where reading could block or never end."""
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
        raise OSError(0, "it must be a regular file of at most 64 MiB")
    return Path(path).read_bytes()


_Sections = Mapping[Section, Mapping[str, Document]]
_NO_ENTRIES: _Sections = {section: {} for section in get_args(Section)}


@dataclass(frozen=True, slots=True, repr=False)
class _Parsed:
    """A file's entries, or what is wrong with its content."""

    sections: _Sections
    fault: str = ""
    current_context: str = ""


class _CachedFile:
    """Parses a file once for each version of it. A thousand members may share it, and ask before every request."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._parsing = threading.Lock()  # Without it, every thread that finds the file changed would parse it.
        self._version: tuple[int, ...] = ()
        self._parsed = _Parsed(_NO_ENTRIES)

    def current(self) -> _Parsed:
        if self._path == os.devnull:  # Scripts put it in KUBECONFIG to stand for an empty file.
            return self._parsed
        with self._parsing:
            status = os.stat(self._path)  # noqa: PTH116  Making a Path would take longer than the call.
            version = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
            if version != self._version:
                self._parsed = _parse(read_small_file(self._path))
                self._version = version
            return self._parsed


_cached_file = lru_cache(maxsize=4096)(_CachedFile)


def _parse(content: bytes) -> _Parsed:
    """A fault never quotes the parser's own words, which may show a token."""
    try:
        config = first_document(content) or {}
        sections = {section: _by_name(config.get(f"{section}s"), section) for section in get_args(Section)}
        return _Parsed(sections, current_context=str(config.get("current-context") or ""))
    except yaml.MarkedYAMLError as error:
        return _Parsed(_NO_ENTRIES, _syntax_fault(error, content))
    except yaml.YAMLError:
        return _Parsed(_NO_ENTRIES, "is not UTF-8 text, or holds a control character; save it as UTF-8")
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return _Parsed(_NO_ENTRIES, "is not a kubeconfig, which has lists of clusters, contexts and users")


def _syntax_fault(error: yaml.MarkedYAMLError, content: bytes) -> str:
    if error.problem_mark is None:
        return "is not valid YAML"
    line = error.problem_mark.line + 1
    fault = f"is not valid YAML at line {line}"
    mistake = yaml_mistake(content.decode(errors="replace"), line)
    return f"{fault}: {mistake}" if mistake else fault


def _by_name(entries: Sequence[Any] | None, section: Section) -> dict[str, Document]:
    """An entry with no name is left out, since nothing can refer to it."""
    named = {}
    for entry in entries or ():
        if entry is not None and entry.get("name") not in (None, ""):
            named[as_text(entry["name"])] = entry.get(section) or {}
    return named


def as_text(value: Any) -> str:
    """A field that holds text, or "" if it is absent. YAML may have read a name of digits as a number."""
    if isinstance(value, dict | list):
        raise TypeError("expected text")
    return "" if value is None else str(value)
