"""Turns what a network library raised into a fault of ours, by the deepest cause that can be recognised."""

import http.client
import socket
import ssl
from collections.abc import Iterator

import urllib3

from placement.kube.faults import CredentialsError, DroppedError, ReadError, SilenceError, UnreachableError

NO_ANSWER = "no answer in time"
CUT_SHORT = "the connection was closed before the reply was whole"


def network_fault(error: BaseException, otherwise: ReadError) -> ReadError:
    for cause in _causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return CredentialsError("the server's certificate is not one that the kubeconfig trusts")
            case ssl.SSLError() if any(word in str(cause.reason) for word in ("CERTIFICATE", "UNKNOWN_CA")):
                return CredentialsError("the server refused the client certificate")
            case socket.gaierror():
                return UnreachableError("the server's name does not resolve")
            case ConnectionRefusedError():
                return UnreachableError("the connection was refused")
            case TimeoutError() | urllib3.exceptions.ReadTimeoutError():
                return SilenceError(NO_ANSWER)
            case ConnectionError() | ssl.SSLEOFError() | http.client.IncompleteRead():
                return DroppedError(CUT_SHORT)
    return otherwise


def _causes(error: BaseException) -> Iterator[BaseException]:
    """urllib3 passes the error that it wraps as an argument, and the client only raises from within `except`."""
    cause: BaseException | None = error
    while cause is not None:
        yield cause
        wrapped = (each for each in cause.args if isinstance(each, BaseException))
        cause = next(wrapped, None) or cause.__cause__ or cause.__context__
