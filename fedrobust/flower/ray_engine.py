"""A whole exchange on Flower's Ray engine.

Ray takes its settings from the environment and the home folder, and starts many processes. So it runs under a child
process, whose environment, home and process group are ours to set and to remove.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from fedrobust.public.address import Address
from fedrobust.public.errors import InputError
from fedrobust.public.evidence import Evidence
from fedrobust.public.study import Study

_LONGEST_TEMP_PATH = 24  # Ray's sockets lie deep below it, and a socket's path has at most 103 bytes
_LOG_TAIL = 2000


class RayEngine:
    def __init__(self, address: str | None = None) -> None:
        """Without an `address`, each exchange starts and stops a Ray of its own."""
        if sys.platform == "win32":
            raise InputError("the ray engine needs Linux or macOS")
        if find_spec("ray") is None:
            raise InputError("the ray engine needs Ray; install it with: pip install 'fedrobust[ray]'")
        self._cluster = None if address is None else Address.parse(address)

    def exchange(self, study: Study, sites: Mapping[str, Callable[[], Evidence]]) -> Evidence:
        short = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH else "/tmp"
        with tempfile.TemporaryDirectory(prefix="ray", dir=short) as scratch:
            home = Path(scratch)
            result, log = home / "result", home / "log"
            self._drive((study, sites, self._cluster), home, result, log)
            if not result.exists():
                raise ConnectionError(f"Ray stopped without a result:\n{log.read_text(errors='replace')[-_LOG_TAIL:]}")
            outcome = pickle.loads(result.read_bytes())
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _drive(self, job: object, home: Path, result: Path, log: Path) -> None:
        command = [sys.executable, "-m", "fedrobust.flower.ray_driver", str(result)]
        environment = quiet_environment(home) | self._access()
        with (
            log.open("wb") as output,
            suppress(BrokenPipeError),  # the log says why
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment, start_new_session=True
            ) as driver,
        ):
            try:
                assert driver.stdin is not None
                pickle.dump(job, driver.stdin, pickle.HIGHEST_PROTOCOL)
                driver.stdin.flush()
                driver.wait()
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(driver.pid, signal.SIGKILL)

    def _access(self) -> dict[str, str]:
        """Our own Ray gets a fresh token, so that other users of the machine cannot reach the rows."""
        if self._cluster is None:
            return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        token = Path.home() / ".ray" / "auth_token"
        usual = {"RAY_AUTH_TOKEN_PATH": str(token)} if token.exists() else {}
        return usual | {
            name: value for name, value in os.environ.items() if name.startswith(("RAY_AUTH", "RAY_USE_TLS", "RAY_TLS"))
        }


def quiet_environment(home: Path) -> dict[str, str]:
    """Prepares `home`, and returns an environment in which Ray keeps to loopback and reports to nobody."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # without it, Ray asks cloud metadata addresses where it is
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this makes loopback the node's address
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
        "FLWR_TELEMETRY_ENABLED": "0",
        "no_proxy": "*",
    }
