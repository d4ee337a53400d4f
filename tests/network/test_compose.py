"""The compose file and the Dockerfiles, as far as they can be run without a Docker engine."""

import json
import os
import shutil
import site
import socket
import subprocess
import venv
from graphlib import TopologicalSorter
from pathlib import Path, PurePosixPath

import pytest

from tests.network.processes import ENVIRONMENT, wait_until

pytestmark = [
    pytest.mark.network,
    pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose"),
]

ROOT = Path(__file__).parents[2]
HOME = PurePosixPath("/home/fedrobust")
HOSPITALS = ("north", "south", "west")


@pytest.fixture(scope="module")
def compose():
    command = ["docker-compose", "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def build(dockerfile, image):
    """Follows a Dockerfile in a folder, with a new virtual environment for a base. Returns the environment variables.

    Dependencies come from the tests' own environment, so that nothing is downloaded.
    """
    venv.create(image / "usr", with_pip=True)
    [packages] = (image / "usr").glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    variables = ENVIRONMENT | {"PATH": f"{image / 'usr' / 'bin'}:{os.defpath}", "PYTHONPATH": ""}
    printed = b""
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    for line in dockerfile.read_text().splitlines():
        match line.split():
            case ["WORKDIR", path]:
                (here := image / path.lstrip("/")).mkdir(parents=True)
            case ["COPY", *sources, target]:
                assert set(sources) <= set(allowed)
                for source in sources:
                    (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, here / target)
            case ["RUN", program, *_] if program != "useradd":
                printed += subprocess.check_output(
                    line.removeprefix("RUN "), shell=True, cwd=here, env=variables | offline
                )
    assert (packages / "fedrobust").is_dir()
    assert b"opendp" in printed, "a study with [privacy] needs it, and only here does it come without being asked for"
    return variables


def test_each_party_is_confined_to_its_own_volume_and_network(compose):
    services = compose["services"]
    for name, service in services.items():
        party = "coordinator" if name == "analysis" else name.removesuffix("-setup")
        assert {volume["source"] for volume in service["volumes"] if volume["type"] == "volume"} == {party, "public"}
        assert (service["user"], service["read_only"], service["cap_drop"]) == ("1000:1000", True, ["ALL"])
        assert "ports" not in service
    assert [list(services[name]["networks"]) for name in HOSPITALS] == [[name] for name in HOSPITALS]
    assert all(network["internal"] for network in compose["networks"].values())


def test_the_compose_files_commands_end_with_a_report(compose, processes, tmp_path):
    services = compose["services"]
    images = {file: tmp_path / Path(file).parent for file in {one["build"]["dockerfile"] for one in services.values()}}
    variables = {file: build(ROOT / file, image) for file, image in images.items()}
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options, started = {}, {}

    def start(name):
        service, home = services[name], tmp_path / "containers" / name
        file = service["build"]["dockerfile"]
        shutil.copytree(images[file] / HOME.relative_to("/"), home)
        for volume in service["volumes"]:
            (source := tmp_path / "volumes" / Path(volume["source"]).name).mkdir(parents=True, exist_ok=True)
            mount = home / PurePosixPath(volume["target"]).relative_to(HOME)
            if volume["type"] == "volume":
                mount.rmdir()  # the image must provide it, or the volume would belong to root
            mount.symlink_to(source)
        given = {key: value.replace("0.0.0.0", "coordinator") for key, value in service.get("environment", {}).items()}
        local = {key: value.replace("coordinator:9092", address) for key, value in given.items()}
        options[name] = {"cwd": home, "env": variables[file] | local | {"no_proxy": "*"}}
        command = [part.replace("$$", "$") for part in service["entrypoint"] + service["command"]]
        started[name] = processes.start(*command, **options[name])

    def is_healthy(name):
        assert started[name].running, started[name].output
        return processes.start(*services[name]["healthcheck"]["test"][1:], **options[name]).popen.wait(60) == 0

    for name in TopologicalSorter({name: one.get("depends_on", {}) for name, one in services.items()}).static_order():
        for other, need in services[name].get("depends_on", {}).items():
            if need["condition"] == "service_healthy":
                wait_until(lambda other=other: is_healthy(other))
            elif need["condition"] == "service_completed_successfully":
                started[other].finish()
        start(name)

    started["analysis"].finish()
    results = tmp_path / "volumes" / "results" / "demo"
    assert (results / "report.html").stat().st_mode & 0o004, "the host's user must be able to read it"
    assert json.loads((results / "summary.json").read_text())["rows"] > 0
    for name in (*HOSPITALS, "coordinator"):
        started[name].popen.terminate()
        started[name].finish()
        assert processes.start(*services[name]["healthcheck"]["test"][1:], **options[name]).popen.wait(60) == 1
