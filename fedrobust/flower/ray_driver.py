"""The process that talks to Ray. `ray_engine` starts it, with a scratch home and a job on standard input."""

import os
import pickle
import shutil
import signal
import socket
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Any

import ray
from flwr.server.superlink.fleet.vce.backend.raybackend import RayBackend

from fedrobust.flower.local import exchange
from fedrobust.flower.ray_grid import RayGrid
from fedrobust.flower.server.app import NoResult
from fedrobust.public.address import Address
from fedrobust.public.errors import InputError

_CONNECT_SECONDS = 10


def main() -> None:
    study, sites, cluster = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    outcome: object
    try:
        _join(cluster, len(sites))
        backend = RayBackend({"client_resources": {"num_cpus": 1, "num_gpus": 0.0}})
        outcome = exchange(study, sites, partial(RayGrid, backend))
    except (ray.exceptions.RayError, ConnectionError) as error:
        outcome = ConnectionError(f"Ray failed: {error}")
    except NoResult as error:  # it would not survive pickling
        outcome = InputError(str(error))
    except Exception as error:
        outcome = error
    finally:
        ray.shutdown()
    Path(sys.argv[1]).write_bytes(pickle.dumps(outcome))


def _join(cluster: Address | None, sites: int) -> None:
    options: dict[str, Any]
    if cluster is None:
        options = {
            "address": "local",
            "num_cpus": min(sites, os.cpu_count() or 1),
            "num_gpus": 0,
            "resources": {"TPU": 0},  # on finding one, Ray would ask a cloud metadata address about it
            "include_dashboard": False,
            "_temp_dir": str(Path.home()),
        }
    else:
        _check_answers(cluster)
        options = {"address": str(cluster)}
    try:
        ray.init(log_to_driver=False, **options)
    except RuntimeError as error:
        needs = "" if cluster is None else "; this machine must be a node of the cluster, with its Ray and Python"
        raise ConnectionError(f"it could not be joined{needs}. {error}") from None


def _check_answers(cluster: Address) -> None:
    """Ray would retry a wrong address for many minutes."""
    try:
        socket.create_connection(cluster, _CONNECT_SECONDS).close()
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {cluster}: {error.strerror or error}") from None


def _die_with_parent() -> None:
    """Standard input closes if the parent is killed, and so cannot tidy up."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(Path(sys.argv[1]).parent, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
