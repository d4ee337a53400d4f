"""Reaching a running `server up` from the same machine."""

import httpx

from fedrobust.coordinator.folder import ServerFolder

LOOPBACK = "127.0.0.1"
SECRET_HEADER = "fedrobust-control-secret"
_TIMEOUT_SECONDS = 30


def connect(folder: ServerFolder) -> httpx.Client | None:
    """A client for the Control and Runtime APIs, if the folder's services are up."""
    if (services := folder.services()) is None:
        return None
    client = httpx.Client(
        base_url=f"http://{LOOPBACK}:{services.control_port}",
        headers={SECRET_HEADER: services.control_secret},
        timeout=_TIMEOUT_SECONDS,
        trust_env=False,  # never through a proxy
    )
    try:
        client.get("/health").raise_for_status()
    except httpx.HTTPError:
        client.close()
        return None
    return client
