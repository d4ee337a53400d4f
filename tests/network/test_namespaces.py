"""Four sites and a coordinator as five hosts. Each site has a link to the coordinator, and to nothing else."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from fedrobust.coordinator.folder import ServerFolder
from fedrobust.public.study import Study
from tests.federation import STUDY, Federation
from tests.network.processes import FEDROBUST

pytestmark = [pytest.mark.network, pytest.mark.skipif(not shutil.which("ip"), reason="needs iproute2")]

ICU = Path(__file__).parents[3] / "shared" / "data" / "icu"
UNITS = ("ccu", "csru", "micu", "sicu")
HUB = "hub"
CALL = """
import sys, httpx
try:
    print(httpx.post(sys.argv[1], verify=False, timeout=60).status_code)
except httpx.ConnectError:
    print("unreachable")
"""


def namespace(host):
    return f"fedrobust-{os.getpid()}-{host}"


def on(host):
    return ["ip", "netns", "exec", namespace(host)]


def ip(host, *arguments):
    subprocess.run(["ip", "-n", namespace(host), *arguments], check=True)


@pytest.fixture
def hub_addresses():
    """The coordinator's address on each site's link."""
    with ExitStack() as stack:
        for host in (HUB, *UNITS):
            if subprocess.run(["ip", "netns", "add", namespace(host)]).returncode:
                pytest.skip("needs the right to make network namespaces")
            stack.callback(subprocess.run, ["ip", "netns", "delete", namespace(host)], check=True)
            ip(host, "link", "set", "lo", "up")
        for number, unit in enumerate(UNITS):
            ip(HUB, "link", "add", unit, "type", "veth", "peer", "name", "uplink", "netns", namespace(unit))
            for host, device, end in [(HUB, unit, 1), (unit, "uplink", 2)]:
                ip(host, "address", "add", f"10.0.{number}.{end}/24", "dev", device)
                ip(host, "link", "set", device, "up")
        yield {unit: f"10.0.{number}.1" for number, unit in enumerate(UNITS)}


def test_separate_hosts_give_the_file_exchanges_model(hub_addresses, processes, tmp_path):
    """On the ICU study where its data is at hand, and otherwise on generated wards."""
    federation = Federation(tmp_path / "online", UNITS)
    server = ServerFolder.create(tmp_path / "server")
    for unit in UNITS:
        shutil.copy(server.certificate_file, federation.sites[unit].certificate_file)
        if ICU.exists():
            shutil.copy(ICU / f"{unit}.csv", federation.data(unit))
    study = federation.file(
        federation.approve(federation.study(base=Study.load(ICU / "study.toml") if ICU.exists() else STUDY))
    )
    offline = shutil.copytree(federation.root, tmp_path / "offline")  # so that each route makes its own fits

    processes.start(*on(HUB), *FEDROBUST, "server", "up", server.path, "--until-eof").await_output("Listening")
    for unit, address in hub_addresses.items():
        command = ["site", "run", federation.root / unit, "--server", f"{address}:9092", "--until-eof"]
        processes.start(*on(unit), *FEDROBUST, *command)
    run = [*on(HUB), *FEDROBUST, "run", study, "--server-dir", server.path, "--out", tmp_path / "by-network"]
    ip(HUB, "link", "set", "sicu", "down")
    assert "  sicu: did not connect" in processes.start(*run, "--wait", 1).finish(status=2)
    ip(HUB, "link", "set", "sicu", "up")
    processes.start(*run).finish()

    files = [tmp_path / f"{unit}.release" for unit in UNITS]
    for unit, file in zip(UNITS, files, strict=True):
        processes.fedrobust("site", "release", offline / unit, study, "--out", file).finish()
    processes.fedrobust("combine", study, *files, "--out", tmp_path / "by-files").finish()
    for name in ("model.json", "curves.csv"):
        assert (tmp_path / "by-network" / name).read_bytes() == (tmp_path / "by-files" / name).read_bytes()

    hub, control_port = hub_addresses["ccu"], server.services().control_port
    for origin, expected in [(f"https://{hub}:9092", "404"), (f"http://{hub}:{control_port}", "unreachable")]:
        call = processes.start(*on("ccu"), sys.executable, "-c", CALL, f"{origin}/v1/control/list-nodes")
        assert call.finish().strip() == expected
    assert processes.start(*on("ccu"), "ss", "--listening", "--tcp", "--udp", "--no-header").finish() == ""
