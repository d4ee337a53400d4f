"""A real SuperLink with many `site run` processes on loopback, and what that implies for 1,000 sites. Linux only.

Run from the repository's root: python -m benchmarks.scale [--sites COUNT]
"""

import argparse
import asyncio
import os
import re
import shutil
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.network import free_port
from fedrobust.coordinator.folder import ServerFolder
from fedrobust.public.release import max_file_bytes
from tests.federation import Federation
from tests.network.processes import Processes

GOAL = 1000
FEWEST_SITES, MOST_SITES = 3, 200
SITE_BYTES = 200 * 2**20  # a site's process after a fit, with room to spare
SPARE_BYTES = 8 * 2**30
IDLE_SECONDS = 8  # two heartbeats


class Usage(NamedTuple):
    seconds: float
    link_cpu: float
    received: float  # by the SuperLink from the sites, with TLS and HTTP
    sent: float

    def minus(self, other, times=1.0):
        return Usage(*(mine - times * theirs for mine, theirs in zip(self, other, strict=True)))


class Tap:
    """Passes the sites' connections on to the SuperLink, and counts their bytes."""

    def __init__(self, port):
        self.bytes = {"received": 0, "sent": 0}
        self._port, self._loop = port, asyncio.new_event_loop()
        server = self._loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1", 0))
        self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def _join(self, from_site, to_site):
        with suppress(OSError), closing(to_site):
            from_link, to_link = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(self._pump(from_site, to_link, "received"), self._pump(from_link, to_site, "sent"))

    async def _pump(self, reader, writer, way):
        with suppress(OSError), closing(writer):
            while data := await reader.read(2**16):
                self.bytes[way] += len(data)
                writer.write(data)
                await writer.drain()


class Link:
    """The SuperLink, seen from outside."""

    def __init__(self, pid, port):
        self._pid, self.tap = pid, Tap(port)

    def usage(self):
        user, system = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return Usage(time.perf_counter(), (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), **self.tap.bytes)

    def during(self, work):
        before = self.usage()
        work()
        return self.usage().minus(before)

    def peak_bytes(self):
        return proc_bytes(f"/proc/{self._pid}/status", "VmHWM")


def proc_bytes(path, field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+) kB", Path(path).read_text())[1])


def sites_that_fit():
    return min(MOST_SITES, max(FEWEST_SITES, (proc_bytes("/proc/meminfo", "MemAvailable") - SPARE_BYTES) // SITE_BYTES))


def measure(root, processes, count):
    """Maps each figure's name to its value at `count` sites and, where it can be scaled, at the goal."""
    federation = Federation(root, [f"site-{number}" for number in range(count)])
    server, port = ServerFolder.create(root / "server"), free_port()
    superlink = processes.fedrobust("server", "up", server.path, "--listen", f"127.0.0.1:{port}", "--until-eof")
    superlink.await_output("Listening")
    link = Link(superlink.popen.pid, port)
    for site in federation.sites.values():  # one by one, so that each start has the machine and meets its deadline
        shutil.copy(server.certificate_file, site.certificate_file)
        node = processes.fedrobust("site", "run", site.path, "--server", link.tap.address, "--until-eof")
        node.await_output("Reached the coordinator")
    empty_bytes = link.peak_bytes()

    study = federation.approve(federation.study())
    run = ["run", federation.file(study), "--server-dir", server.path, "--out", root / "out"]
    first = link.during(lambda: processes.fedrobust(*run).finish())
    # Sites repeat their stored releases, so this run is the exchange without the fits.
    again = link.during(lambda: processes.fedrobust(*run).finish())
    idle = link.during(lambda: time.sleep(IDLE_SECONDS))
    exchange = again.minus(idle, again.seconds / idle.seconds)
    grown_bytes = link.peak_bytes() - empty_bytes
    proportional = {
        "Releases, MB": count * max_file_bytes(study) / 1e6,
        "Exchange: sites to SuperLink, MB": exchange.received / 1e6,
        "Exchange: SuperLink to sites, MB": exchange.sent / 1e6,
        "Exchange: SuperLink's processor seconds": exchange.link_cpu,
        "Waiting: both ways, kB a second": (idle.received + idle.sent) / idle.seconds / 1e3,
        "Waiting: SuperLink's cores": idle.link_cpu / idle.seconds,
    }
    return {name: (value, value * GOAL / count) for name, value in proportional.items()} | {
        "SuperLink's peak memory, MiB": (
            (empty_bytes + grown_bytes) / 2**20,
            (empty_bytes + grown_bytes * GOAL / count) / 2**20,
        ),
        "`run` with every fit on this machine, seconds": (first.seconds, None),
        "`run` with stored releases, seconds": (again.seconds, None),
    }


def outlook(figures):
    """The SuperLink is one Python process, so it has about one core for the exchange and the polling together."""
    work, polling = figures["Exchange: SuperLink's processor seconds"][1], figures["Waiting: SuperLink's cores"][1]
    if polling < 1:
        return f"An exchange with {GOAL:,} sites would keep the SuperLink busy for {work / (1 - polling):.0f} s."
    return (
        f"An exchange with {GOAL:,} sites would take at least {work:.0f} s, and longer in practice: "
        f"polling alone fills the SuperLink's core at about {GOAL / polling:.0f} sites."
    )


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__.splitlines()[0])
    parser.add_argument("--sites", type=int, default=sites_that_fit(), help="by default, as many as leave 8 GiB free")
    count = parser.parse_args(arguments).sites
    if not FEWEST_SITES <= count <= sites_that_fit():
        parser.error(f"--sites: this machine has room for {FEWEST_SITES} to {sites_that_fit()}")
    with tempfile.TemporaryDirectory() as scratch, closing(Processes(Path(scratch) / "logs")) as processes:
        figures = measure(Path(scratch), processes, count)
    print(f"| | {count} sites, measured | {GOAL:,} sites, scaled |\n| --- | --- | --- |")
    for name, values in figures.items():
        print(f"| {name} | {' | '.join('' if value is None else f'{value:.4g}' for value in values)} |")
    print(f"\n{outlook(figures)}\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
