"""The demo as a deployment on this machine: a SuperLink and a node for each hospital, over TLS on loopback."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fedrobust.cli.coordinate import show_progress
from fedrobust.coordinator.combine import combine
from fedrobust.coordinator.folder import ServerFolder
from fedrobust.coordinator.model import Model
from fedrobust.demo_data import demo_hospitals, demo_study
from fedrobust.flower.server.app import Patience
from fedrobust.flower.server.control import LOOPBACK
from fedrobust.flower.server.run import exchange
from fedrobust.public.roster import Roster
from fedrobust.site.answer import approve, unseen_approval
from fedrobust.site.folder import SiteFolder

_START_SECONDS = 120
_STOP_SECONDS = 5

_log = logging.getLogger(__name__)


def run_network_demo(out: Path) -> Model:
    """Keys and data are thrown away. Each process leaves its log in `out`/logs."""
    logs = out / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fedrobust-demo-")))
        server = ServerFolder.create(scratch / "coordinator")
        command = ["server", "up", str(server.path), "--listen", f"{LOOPBACK}:0"]
        superlink = stack.enter_context(_service(command, logs / "coordinator.log"))
        roster, sites = _approving_sites(scratch, server)
        address = _await_address(server, superlink, logs)
        _log.info("The coordinator is listening on %s; starting %d hospitals.", address, len(sites))
        for site in sites:
            command = ["site", "run", str(site.path), "--server", address]
            stack.enter_context(_service(command, logs / f"{site.name}.log"))
        total = exchange(roster, server, Patience(for_sites=_START_SECONDS), show_progress)
    return combine(roster.study, total, roster.names)


def _approving_sites(scratch: Path, server: ServerFolder) -> tuple[Roster, list[SiteFolder]]:
    hospitals = demo_hospitals()
    sites = [SiteFolder.create(scratch / name, name) for name in hospitals]
    study = demo_study().replace(sites={site.name: site.keys.public.text for site in sites})
    for site in sites:
        data = site.path / "data.csv"
        hospitals[site.name].write_csv(data)
        shutil.copy(server.certificate_file, site.certificate_file)
        approve(site, unseen_approval(site, study, data), [])
    return Roster.for_deployment(study), sites


def _await_address(server: ServerFolder, superlink: subprocess.Popen[bytes], logs: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while (services := server.services()) is None:
        if superlink.poll() is not None or time.monotonic() > deadline:
            raise ChildProcessError(f"the coordinator did not start; its log is in {logs}")
        time.sleep(0.1)
    return services.fleet_address


@contextmanager
def _service(arguments: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The child holds a pipe from this process, and so stops even if this one is killed."""
    command = [sys.executable, "-m", "fedrobust", *arguments, "--until-eof"]
    direct = os.environ | {"no_proxy": LOOPBACK}
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=direct) as process,
    ):
        try:
            yield process
        finally:
            try:
                process.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
