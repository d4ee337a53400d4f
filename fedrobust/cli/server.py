"""The commands that run the coordinator's services."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fedrobust.cli.service import UntilEof, service

app = typer.Typer(help="Run the coordinator's Flower services.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The coordinator's folder.")]

_log = logging.getLogger(__name__)


@app.command()
def init(directory: Folder) -> None:
    """Make the certificate by which sites know this coordinator, and print its path."""
    from fedrobust.coordinator.folder import ServerFolder

    print(ServerFolder.create(directory).certificate_file)
    _log.info("Send that file to each site. Keep the rest of %s to yourself.", directory)


@app.command()
def up(
    directory: Folder,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where sites connect.")] = "0.0.0.0:9092",
    until_eof: UntilEof = False,
) -> None:
    """Run the SuperLink until stopped."""
    from fedrobust.coordinator.folder import ServerFolder
    from fedrobust.public.address import Address

    with service(until_eof):
        folder, address = ServerFolder.open(directory), Address.parse(listen)
        from fedrobust.flower.server.link import serve

        serve(folder, address)


@app.command()
def status(directory: Folder) -> None:
    """Say where the SuperLink listens. The exit status is 1 if it is not up."""
    from fedrobust.coordinator.folder import ServerFolder
    from fedrobust.flower.server.control import connect

    folder = ServerFolder.open(directory)
    if not ((services := folder.services()) and connect(folder)):
        print("Not up")
        raise typer.Exit(1)
    print(f"Listening for sites on {services.fleet_address}")
