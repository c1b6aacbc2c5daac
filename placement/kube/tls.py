"""The TLS settings for one API server: whom we trust, and which client certificate we show."""

import ssl
import tempfile
from pathlib import Path

import urllib3

from placement.kube.faults import CredentialsError
from placement.kube.kubeconfig import Endpoint


def tls_context(endpoint: Endpoint, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not the default context: from Python 3.13 its strict checks refuse the authorities of many older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if endpoint.insecure:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # `join` has said so, once.
        elif endpoint.authority:
            context.load_verify_locations(cadata=endpoint.authority.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise CredentialsError("the kubeconfig's certificate authority is not a PEM certificate") from None
    if certificate:
        _load_identity(context, certificate + b"\n" + key)
    return context


def _load_identity(context: ssl.SSLContext, pem: bytes) -> None:
    """OpenSSL takes a key only from a file. This one exists for just as long as that takes."""
    try:
        with tempfile.TemporaryDirectory(prefix="placement-") as folder:
            path = Path(folder, "identity.pem")
            path.write_bytes(pem)
            context.load_cert_chain(path, password=lambda: b"")  # With no callback it would prompt.
    except ssl.SSLError:
        raise CredentialsError("the client certificate and key are not a matching, unencrypted PEM pair") from None
    except OSError as error:
        raise CredentialsError(f"a client certificate needs a writable temporary folder: {error.strerror}") from None
