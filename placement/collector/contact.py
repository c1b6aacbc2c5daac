"""The first contact with the contexts of a kubeconfig: which cluster each one leads to."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from placement.collector.probe import identify
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline, Progress
from placement.kube.faults import ReadError
from placement.kube.kubeconfig import Endpoint, context_names, read_context
from placement.model.errors import InputError, Problem


@dataclass(frozen=True, slots=True)
class Contact:
    """`uid` is empty if the cluster did not answer, or did and would not show it."""

    context: str
    url: str
    uid: str
    answered: bool
    warnings: tuple[str, ...]


def contact(kubeconfig: Path, contexts: Sequence[str], seconds: float, concurrency: int) -> list[Contact]:
    """Each of the contexts, or all that the file has. A fault in the file is an InputError, raised before any call."""
    endpoints = _endpoints(kubeconfig, contexts)
    stop = threading.Event()

    def call(context: str) -> Contact:
        return _contact(kubeconfig, context, endpoints[context], Deadline(seconds, Progress(stop)))

    with ThreadPoolExecutor(concurrency) as pool:
        try:
            return list(pool.map(call, endpoints))
        finally:
            stop.set()  # After Ctrl-C this ends the credential plugins, which have their own process groups.


def _endpoints(kubeconfig: Path, contexts: Sequence[str]) -> dict[str, Endpoint]:
    try:
        known = context_names(kubeconfig)
    except ReadError as error:
        raise InputError([Problem(str(error), place=str(kubeconfig))]) from None
    if not known:
        raise InputError([Problem("the kubeconfig has no contexts", place=str(kubeconfig))])

    endpoints, problems = {}, []
    for context in contexts or known:
        try:
            if context not in known:
                raise ReadError(f"no such context; the file has {', '.join(known[:20])}{', ...' * (len(known) > 20)}")
            if not context.isprintable():
                raise ReadError("its name has control characters; rename it")
            endpoints[context] = read_context(kubeconfig, context).endpoint
        except ReadError as error:
            way_out = "" if contexts or len(known) == 1 else "; mend it, or name the others with --context"
            problems.append(Problem(f"{error}{way_out}", f"context {context!r}", str(kubeconfig)))
    if problems:
        raise InputError(problems)
    return endpoints


def _contact(kubeconfig: Path, context: str, endpoint: Endpoint, deadline: Deadline) -> Contact:
    warnings = []
    if endpoint.insecure:
        warnings.append("the server's certificate is not checked, because of insecure-skip-tls-verify")
    if endpoint.in_the_clear:
        warnings.append("the server's URL is plain http, so no credentials are sent to it")
    with closing(Connection(kubeconfig, context)) as connection:
        try:
            uid = identify(connection, deadline)
        except ReadError as error:
            warnings.append(f"it takes no workloads until it can be read: {error}")
            return Contact(context, endpoint.url, "", False, tuple(warnings))
    if not uid:
        warnings.append("these credentials may not get the namespace kube-system, whose UID identifies the cluster")
    return Contact(context, endpoint.url, uid, True, tuple(warnings))
