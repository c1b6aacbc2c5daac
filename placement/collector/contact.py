"""The first contact with the contexts of a kubeconfig: which cluster each one leads to."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from placement.collector.probe import identify
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline, Progress
from placement.kube.faults import ReadError
from placement.kube.kubeconfig import Endpoint, defining_files, read_context
from placement.kube.kubeconfig_files import Kubeconfig, KubeconfigFileError, files_of
from placement.model.errors import InputError, Problem

_MOST_CONTEXTS_NAMED = 20


@dataclass(frozen=True, slots=True)
class Contact:
    """What one context led to. `uid` is empty if the cluster did not answer, or did and would not show it."""

    context: str
    files: frozenset[str]
    """The files of the kubeconfig that define the context."""
    url: str
    uid: str
    answered: bool
    warnings: tuple[str, ...]

    @property
    def place(self) -> str:
        """Where to look when something is wrong with the context."""
        return os.pathsep.join(sorted(self.files))


@dataclass(frozen=True, slots=True)
class _Checked:
    """A context that the files define in full."""

    context: str
    files: frozenset[str]
    endpoint: Endpoint


def contact(source: str, contexts: Sequence[str], seconds: float, concurrency: int) -> list[Contact]:
    """Call the contexts, or all that the kubeconfig has. A fault in a file is an InputError, before any call."""
    checked = _check_contexts(source, contexts)
    stop = threading.Event()

    def call(target: _Checked) -> Contact:
        return _call(source, target, Deadline(seconds, Progress(stop)))

    with ThreadPoolExecutor(concurrency) as pool:
        try:
            return list(pool.map(call, checked))
        finally:
            stop.set()  # After Ctrl-C this ends the credential plugins, which have their own process groups.


def _check_contexts(source: str, chosen: Sequence[str]) -> list[_Checked]:
    known = _context_names(source)
    others_could_be_joined = not chosen and len(known) > 1
    way_out = "; mend it, or name the others with --context" if others_could_be_joined else ""
    checked, problems = [], []
    for context in dict.fromkeys(chosen or known):
        try:
            checked.append(_check_context(source, context, known))
        except ReadError as error:
            problems.append(Problem(f"{error}{way_out}", f"context {context!r}", _place_of(source, context, known)))
    if problems:
        raise InputError(problems)
    return checked


def _context_names(source: str) -> list[str]:
    try:
        names = Kubeconfig(source).context_names()
    except KubeconfigFileError as error:
        raise InputError([Problem(str(error), place=error.file)]) from None
    if not names:
        raise InputError([Problem("the kubeconfig has no contexts", place=os.pathsep.join(files_of(source)))])
    return names


def _check_context(source: str, context: str, known: Sequence[str]) -> _Checked:
    if context not in known:
        names = list(known[:_MOST_CONTEXTS_NAMED])
        if len(known) > len(names):
            names.append("...")
        holders = "the file has" if len(files_of(source)) == 1 else "the files have"
        raise ReadError(f"no such context; {holders} {', '.join(names)}")
    if not context.isprintable():
        raise ReadError("its name has control characters; rename it")
    return _Checked(context, defining_files(source, context), read_context(source, context).endpoint)


def _place_of(source: str, context: str, known: Sequence[str]) -> str:
    """The file that has the context, or all the files that were searched for it."""
    if context in known:
        return Kubeconfig(source).entry("context", context).file
    return os.pathsep.join(files_of(source))


def _call(source: str, target: _Checked, deadline: Deadline) -> Contact:
    warnings = []
    if target.endpoint.insecure:
        warnings.append("the server's certificate is not checked, because of insecure-skip-tls-verify")
    if target.endpoint.in_the_clear:
        warnings.append("the server's URL is plain http, so no credentials are sent to it")
    uid, answered = "", False
    with closing(Connection(source, target.context)) as connection:
        try:
            uid, answered = identify(connection, deadline), True
        except ReadError as error:
            warnings.append(f"it takes no workloads until it can be read: {error}")
    if answered and not uid:
        warnings.append("these credentials may not get the namespace kube-system, whose UID identifies the cluster")
    return Contact(target.context, target.files, target.endpoint.url, uid, answered, tuple(warnings))
