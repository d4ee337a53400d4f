"""The Ray engine. Ray only ever starts in a network namespace that has nothing but loopback."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
import tomli_w

from fedrobust import InputError, simulate
from fedrobust.flower import ray_engine
from fedrobust.public.errors import Reason, Refusal
from fedrobust.site.measure import measure
from tests.federation import NAMES, STUDY, ward
from tests.network.processes import ENVIRONMENT, FEDROBUST, wait_until

HEAD = "127.0.0.1:6379"
REFUSING = f"""
from fedrobust import simulate, simulation
from tests.federation import NAMES, STUDY, ward
from tests.network.test_ray import measure_unless_north

simulation.measure = measure_unless_north
sites = {{name: ward(name) for name in NAMES}}
model = simulate(STUDY, sites, engine="ray", ray_address="{HEAD}")
assert model == simulate(STUDY, sites)
print(model.sites_left_out)
"""


def measure_unless_north(study, rows, policy, seed, site):
    if site == "north":
        raise Refusal(Reason.NOT_CONVERGED)
    return measure(study, rows, policy, seed, site)


class Island:
    def __init__(self, name):
        self.name, self.enter = name, ["ip", "netns", "exec", name]

    def output(self, *command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def pids(self):
        return self.output("ip", "netns", "pids", self.name).split()

    def listeners(self):
        lines = self.output(*self.enter, "ss", "--listening", "--tcp", "--numeric", "--no-header").splitlines()
        return {line.split()[3].rpartition(":")[0] for line in lines}

    def packets_without_a_route(self):
        """The kernel counts each attempt to reach anything beyond loopback."""
        counters = self.output(*self.enter, "cat", "/proc/net/snmp", "/proc/net/snmp6")
        names, values = (line.split() for line in counters.splitlines()[:2])
        return int(values[names.index("OutNoRoutes")]) + sum(map(int, re.findall(r"Ip6OutNoRoutes\s+(\d+)", counters)))


@pytest.fixture
def island():
    if not (find_spec("ray") and shutil.which("ip")):
        pytest.skip("needs Ray and iproute2")
    island = Island(f"fedrobust-{os.getpid()}-ray")
    if subprocess.run(["ip", "netns", "add", island.name]).returncode:
        pytest.skip("needs the right to make network namespaces")
    island.output("ip", "-n", island.name, "link", "set", "lo", "up")
    yield island
    if left := island.pids():
        subprocess.run(["kill", "-KILL", *left])
    island.output("ip", "netns", "delete", island.name)


@pytest.fixture
def scratch():
    """Its path is short enough for Ray's sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def command(tmp_path):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(STUDY.to_dict()))
    for name in NAMES:
        ward(name).write_csv(tmp_path / f"{name}.csv")
    return [*FEDROBUST, "simulate", tmp_path / "study.toml", *tmp_path.glob("*.csv"), "--out", tmp_path / "out"]


def in_process_model():
    return simulate(STUDY, {name: ward(name) for name in NAMES}).to_json()


@pytest.mark.network
def test_its_own_ray_gives_the_same_model_on_loopback_and_leaves_nothing(island, processes, command, scratch, tmp_path):
    variables = ENVIRONMENT | {"TMPDIR": str(scratch), "HOME": str(scratch), "RAY_ADDRESS": "127.0.0.1:1"}
    run, listeners = processes.start(*island.enter, *command, "--engine", "ray", env=variables), set()
    wait_until(lambda: listeners.update(island.listeners()) or not run.running)
    run.finish()
    assert (tmp_path / "out" / "model.json").read_text() == in_process_model()
    assert listeners and listeners <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}
    assert island.packets_without_a_route() == 0
    wait_until(lambda: not island.pids())
    assert not list(scratch.iterdir())


@pytest.mark.network
def test_a_killed_simulation_takes_ray_with_it(island, processes, command, scratch):
    run = processes.start(*island.enter, *command, "--engine", "ray", env=ENVIRONMENT | {"TMPDIR": str(scratch)})
    wait_until(lambda: list(scratch.glob("*/session_latest/sockets/raylet")))
    run.kill()
    wait_until(lambda: not island.pids())
    assert not list(scratch.iterdir())


@pytest.mark.network
def test_a_running_cluster_gives_the_same_model_and_names_a_refusing_site(island, processes, command, scratch):
    on_cluster = [*island.enter, *command, "--engine", "ray", "--ray-address", HEAD]
    assert f"no Ray cluster answers at {HEAD}" in processes.start(*on_cluster).finish(status=2)
    start = [*island.enter, Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--num-cpus=2"]
    options = ["--include-dashboard=false", "--disable-usage-stats", f"--temp-dir={scratch}"]
    head = processes.start(*start, *options, env=ray_engine.quiet_environment(scratch) | {"PYTHONUNBUFFERED": "1"})
    head.await_output("Ray runtime started")
    heads_own = island.packets_without_a_route()  # `ray start` calls on the system's name server
    assert (
        "{'north': 'the fit did not converge'}"
        in processes.start(*island.enter, sys.executable, "-c", REFUSING).finish()
    )
    assert head.running
    assert island.packets_without_a_route() == heads_own


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "dask"}, "there is no engine 'dask'"),
        ({"ray_address": HEAD}, "a Ray address is for the ray engine"),
        ({"engine": "ray", "ray_address": "auto"}, "write HOST:PORT"),
    ],
)
def test_bad_options_are_named_before_any_file_is_read(options, message, monkeypatch):
    monkeypatch.setattr(ray_engine, "find_spec", lambda _: True)
    with pytest.raises(InputError, match=message):
        simulate(STUDY, "absent.csv", **options)


def test_without_ray_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(ray_engine, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"fedrobust\[ray\]"):
        simulate(STUDY, "absent.csv", engine="ray")
