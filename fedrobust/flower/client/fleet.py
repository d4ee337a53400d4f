"""A site's connection to the SuperLink's Fleet API: outbound, to one address, trusting one certificate."""

import re
import ssl
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from fedrobust.public.address import Address
from fedrobust.public.errors import InputError
from fedrobust.public.storage import read_start
from fedrobust.site.keys import SiteKeys

MAX_RESPONSE_BYTES = 2**16  # a request is a few hundred bytes
_MAX_CERTIFICATE_BYTES = 2**16
_TIMEOUT_SECONDS = 15


class OversizedResponse(httpx.RemoteProtocolError):
    """Raised before the body is read."""


class Fleet(FleetHttpClient):
    def __init__(self, address: Address, certificate: Path, keys: SiteKeys) -> None:
        node_key, trust = keys.node, _trust_only(certificate)
        signer = NodeAuthHttpInterceptor(node_key, node_key.public_key())
        super().__init__(f"https://{address}", interceptors=[signer], verify=trust)
        # Flower's own client follows redirects to any host, and reads a response of any size.
        self._client = httpx.Client(verify=trust, timeout=_TIMEOUT_SECONDS, event_hooks={"response": [_check_size]})


def _trust_only(path: Path) -> ssl.SSLContext:
    if not path.exists():
        raise InputError(f"{path} is missing; copy there the coordinator.pem that the coordinator sent you")
    content = read_start(path, _MAX_CERTIFICATE_BYTES)
    try:
        certificate = x509.load_pem_x509_certificate(content)
        is_authority = certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (ValueError, x509.ExtensionNotFound):
        is_authority = True
    if is_authority:
        raise InputError(f"{path} is not a certificate that `fedrobust server init` made")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False  # the certificate can vouch for no other, so its key alone is the identity
    context.load_verify_locations(cadata=certificate.public_bytes(serialization.Encoding.DER))
    return context


def _check_size(response: httpx.Response) -> None:
    length = response.headers.get("content-length", "")
    plain = not {"content-encoding", "transfer-encoding"} & set(response.headers)
    if not (plain and re.fullmatch(r"\d{1,9}", length) and int(length) <= MAX_RESPONSE_BYTES):
        raise OversizedResponse(f"its response is not plain, or is over {MAX_RESPONSE_BYTES >> 10} KiB")
