"""What may reach the SuperLink. Flower serves all its APIs on one port, and the Control API asks for no proof."""

import hmac
import re
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fedrobust.flower.server.control import SECRET_HEADER

MAX_REQUEST_BYTES = 6 * 2**20  # Flower cuts a release into parts of 5 MiB
_FLEET_CALL = re.compile("/v1/fleet/[a-z-]+")


@dataclass(frozen=True)
class FleetGate:
    """Faces the network, and passes only calls to the Fleet API, which Flower checks against the nodes' keys."""

    superlink: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if scope["method"] != "POST" or not _FLEET_CALL.fullmatch(scope["path"]):
            app = _refusal(HTTPStatus.NOT_FOUND)
        elif "transfer-encoding" in headers:
            app = _refusal(HTTPStatus.LENGTH_REQUIRED)
        elif int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            app = _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            app = self.superlink
        await app(scope, receive, send)


@dataclass(frozen=True)
class ControlGate:
    """Faces loopback, and passes only callers who can read the coordinator's folder."""

    superlink: ASGIApp
    secret: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get(SECRET_HEADER, "")
        known = hmac.compare_digest(given.encode(), self.secret.encode())
        await (self.superlink if known else _refusal(HTTPStatus.UNAUTHORIZED))(scope, receive, send)


def _refusal(status: HTTPStatus) -> ASGIApp:
    return PlainTextResponse(status.phrase, status, headers={"connection": "close"})
