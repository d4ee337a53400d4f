"""One Flower run on the coordinator's SuperLink, with the ServerApp in the calling process."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import httpx
from flwr.app import Context, RecordDict
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.common.serde import run_from_proto
from flwr.proto import control_pb2, fab_pb2, runtime_pb2
from flwr.serverapp import Grid
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufClient, ProtobufClientInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid

from fedrobust.coordinator.collect import Collector
from fedrobust.coordinator.folder import ServerFolder
from fedrobust.flower import messages
from fedrobust.flower.heartbeat import heartbeat
from fedrobust.flower.server import control
from fedrobust.flower.server.app import Patience, Progress, server_app
from fedrobust.public.errors import InputError
from fedrobust.public.evidence import Evidence
from fedrobust.public.release import FORMAT
from fedrobust.public.roster import Roster

Api = TypeVar("Api", bound=ProtobufClient)

# Flower starts a run only from an app bundle. This one holds no code, and nobody loads it.
MANIFEST = f"""
[project]
name = "{messages.APP_NAME}"
version = "{FORMAT}.0.0"

[tool.flwr.app]
publisher = "{messages.PUBLISHER}"
components = {{ serverapp = "server.server_app:app", clientapp = "clients.client_app:app" }}
"""


def exchange(roster: Roster, folder: ServerFolder, patience: Patience, progress: Progress) -> Evidence:
    """The sum of the sites' evidence."""
    collector = Collector(roster)
    with flower_run(folder, roster, {"pyproject.toml": MANIFEST.encode()}) as grid:
        context = Context(grid.run.run_id, SUPERLINK_NODE_ID, {}, RecordDict(), {})
        server_app(collector, patience, progress)(grid, context)
    return collector.total()


@contextmanager
def flower_run(folder: ServerFolder, roster: Roster, bundle: dict[str, bytes]) -> Iterator[Grid]:
    """Admits the roster's nodes and opens a run. Closing it clears its messages from the SuperLink."""
    if (http := control.connect(folder)) is None:
        raise InputError(f"the services are not up; start them with `fedrobust server up {folder.path}`")
    try:
        with closing(http):
            api = _api(ControlHttpClient, http)
            _admit(api, roster)
            api.StartRun(control_pb2.StartRunRequest(fab=fab_pb2.Fab(content=build_fab_from_files(bundle)[0])))
            grid = _RunGrid(http)
            try:
                with heartbeat(grid.beat):
                    yield grid
            finally:
                with suppress(httpx.HTTPError):
                    api.StopRun(control_pb2.StopRunRequest(run_id=grid.run.run_id))
    except httpx.HTTPError as error:
        raise ConnectionError(
            f"no result: lost the services ({error}). "
            f"Run the same command once `fedrobust server up {folder.path}` is running again"
        ) from error


def _admit(api: ControlHttpClient, roster: Roster) -> None:
    for keys in roster.keys.values():
        try:
            api.RegisterNode(control_pb2.RegisterNodeRequest(public_key=keys.node_pem))
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.PRECONDITION_FAILED:  # admitted by an earlier run
                raise


def _api(kind: type[Api], http: httpx.Client, *interceptors: ProtobufClientInterceptor) -> Api:
    api = kind(str(http.base_url), interceptors=interceptors)
    api._client = http  # Flower's constructor takes no client
    return api


class _RunGrid(HttpGrid):
    """Claims the waiting run. Unlike Flower's Grid, it does not retry for ever when the SuperLink is gone."""

    def __init__(self, http: httpx.Client) -> None:
        wanted = runtime_pb2.AcquireTaskRequest(supported_task_types=[TaskType.SERVER_APP])
        token = _api(RuntimeHttpClient, http).AcquireTask(wanted).token
        super().__init__(token=token)
        self._client = _api(RuntimeHttpClient, http, RuntimeTokenHttpInterceptor(token))
        task = self._client.PullTaskInput(runtime_pb2.PullTaskInputRequest())
        self.set_run(run_from_proto(task.run))
        TaskIdentity.task_id, TaskIdentity.run_id = task.task_id, task.run.run_id
        TaskIdentity.node_id = SUPERLINK_NODE_ID

    def beat(self) -> None:
        self._runtime_client.SendTaskHeartbeat(runtime_pb2.SendTaskHeartbeatRequest())
