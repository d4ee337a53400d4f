"""A warm three-site `fedrobust run`, fits included, beside one empty query through stock Flower.

Run from the repository's root: python -m benchmarks.network
"""

import shutil
import socket
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from fedrobust.coordinator.folder import ServerFolder
from fedrobust.demo_data import demo_hospitals, demo_study
from tests.federation import Federation
from tests.network.processes import ENVIRONMENT, Processes

SITES = 3
WARM_RUNS = 5

STOCK_MANIFEST = """
[project]
name = "empty"
version = "1.0.0"

[tool.flwr.app]
publisher = "benchmark"
components = { serverapp = "empty:server", clientapp = "empty:client" }
"""
STOCK_APP = f"""
import time
from flwr.app import Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

client = ClientApp()
server = ServerApp()

@client.query()
def query(request, context):
    return Message(RecordDict(), reply_to=request)

@server.main()
def main(grid, context):
    while len(nodes := grid.get_node_ids()) < {SITES}:
        time.sleep(0.1)
    start = time.perf_counter()
    replies = grid.send_and_receive([Message(RecordDict(), node, "query") for node in nodes], timeout=100)
    assert sum(reply.has_content() for reply in replies) == {SITES}
    print("exchange-seconds", time.perf_counter() - start)
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def time_fedrobust(root: Path, processes: Processes) -> list[float]:
    """Each run is a new revision, so that every site reads its file and fits again."""
    hospitals = dict(list(demo_hospitals().items())[:SITES])
    federation, server = Federation(root, list(hospitals), accept_repeats=True), ServerFolder.create(root / "server")
    address = f"127.0.0.1:{free_port()}"
    processes.fedrobust("server", "up", server.path, "--listen", address, "--until-eof").await_output("Listening")
    for name, site in federation.sites.items():
        hospitals[name].write_csv(federation.data(name))
        shutil.copy(server.certificate_file, site.certificate_file)
        processes.fedrobust("site", "run", site.path, "--server", address, "--until-eof")
    print(f"{sum(map(len, hospitals.values())):,} rows at {SITES} sites")

    def one_run() -> float:
        study = federation.file(federation.approve(federation.study(base=demo_study())))
        return seconds(processes.fedrobust("run", study, "--server-dir", server.path, "--out", root / "out").finish)

    return [one_run() for _ in range(1 + WARM_RUNS)][1:]


def time_stock(root: Path, processes: Processes) -> tuple[list[float], list[float]]:
    """The whole `flwr run`, and its `send_and_receive` alone. No TLS and no node authentication."""
    programs, port, app = Path(sys.executable).parent, free_port(), root / "empty"
    app.mkdir(parents=True)
    (app / "pyproject.toml").write_text(STOCK_MANIFEST)
    (app / "empty.py").write_text(STOCK_APP)
    (root / "config.toml").write_text(f'[superlink.stock]\naddress = "127.0.0.1:{port}"\ninsecure = true\n')
    variables = ENVIRONMENT | {
        "PATH": f"{programs}:{ENVIRONMENT['PATH']}",
        "FLWR_HOME": str(root),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }
    local = ["--insecure", "--host", "127.0.0.1", "--port"]
    processes.start("flower-superlink", *local, port, env=variables).await_output("Uvicorn running")
    for _ in range(SITES):
        processes.start("flower-supernode", *local, free_port(), "--superlink", f"127.0.0.1:{port}", env=variables)
    commands, exchanges = [], []
    for _ in range(1 + WARM_RUNS):
        run = processes.start("flwr", "run", app, "stock", "--stream", env=variables)
        commands.append(seconds(run.finish))
        exchanges.append(float(run.output.split("exchange-seconds")[1].split()[0]))
    return commands[1:], exchanges[1:]


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        root = Path(scratch)
        with closing(Processes(root / "logs")) as processes:
            ours = time_fedrobust(root / "fedrobust", processes)
        with closing(Processes(root / "stock-logs")) as processes:
            command, exchange = time_stock(root / "stock", processes)
    results = {"fedrobust run, whole command": ours, "flwr run, whole command": command, "its exchange alone": exchange}
    for label, times in results.items():
        print(f"{label:30} median {statistics.median(times):5.1f} s, range {min(times):.1f} to {max(times):.1f}")


if __name__ == "__main__":
    main()
