"""Flower's SuperLink, behind two gates. It keeps everything in memory, and runs no app itself."""

import asyncio
import logging
import secrets
import signal
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.superlink.main import create_app
from starlette.types import ASGIApp

from fedrobust.coordinator.folder import ServerFolder, Services
from fedrobust.flower.server import control
from fedrobust.flower.server.gates import ControlGate, FleetGate
from fedrobust.flower.server.link_state import ResumingLinkState
from fedrobust.public.address import Address
from fedrobust.public.errors import InputError

_log = logging.getLogger(__name__)


def serve(folder: ServerFolder, address: Address) -> None:
    """Runs until interrupted."""
    if control.connect(folder):
        raise InputError(f"`fedrobust server up` is already running on {folder.path}")
    superlink, secret = _superlink(), secrets.token_urlsafe()
    public, private = _Server(FleetGate(superlink), _tls(folder)), _Server(ControlGate(superlink, secret), None)
    with _listen(address) as outer, _listen(Address(control.LOOPBACK, 0)) as inner:
        bound = Address(address.host, outer.getsockname()[1])
        folder.announce(Services(fleet_address=str(bound), control_port=inner.getsockname()[1], control_secret=secret))
        _log.info("Listening for sites on %s.", bound)

        async def serve_both() -> None:
            await asyncio.gather(public.serve([outer]), private.serve([inner]))

        def stop(*_: object) -> None:
            public.should_exit = private.should_exit = True

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        try:
            asyncio.run(serve_both())
        finally:
            folder.services_file.unlink(missing_ok=True)


def _superlink() -> ASGIApp:
    logging.getLogger("flwr").setLevel(logging.CRITICAL)  # it logs an error each second for each waiting site
    app = create_app()
    app.state.enable_supernode_auth = True
    factory = app.state.linkstate_factory
    factory.state_instance = ResumingLinkState(factory.federation_manager, InMemoryObjectStore())
    return app


def _tls(folder: ServerFolder) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    try:
        context.load_cert_chain(folder.certificate_file, folder.key_file)
    except ssl.SSLError:
        raise InputError(f"{folder.certificate_file} or its key is damaged, or they do not belong together") from None
    return context


def _listen(address: Address) -> socket.socket:
    try:
        listener = socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}; choose another with --listen") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each call waits 40 ms for an acknowledgement
    return listener


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="error",
            proxy_headers=False,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=3,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Each server would take the signals from the other; `serve` stops both."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hangs up first. A stalled upload would otherwise hold the stop, and end in a traceback."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
