"""A Flower Grid whose nodes answer on the workers of Flower's Ray backend."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from flwr.app import ConfigRecord, Context, Message
from flwr.clientapp import ClientApp
from flwr.common.constant import PARTITION_ID_KEY
from flwr.server.superlink.fleet.vce.backend.backend import Backend
from flwr.supercore.task_identity import TaskIdentity
from ray import cloudpickle

from fedrobust.flower.local_grid import LocalGrid


class RayGrid(LocalGrid):
    """Flower's own loop around the backend gives nodes random keys, and would send all rows with every request."""

    def __init__(self, backend: Backend, apps: Mapping[bytes, ClientApp]) -> None:
        super().__init__(apps)
        self._backend = backend
        backend.build(lambda: cast(ClientApp, _run_carried_app))

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        with ThreadPoolExecutor(self._backend.num_workers) as pool:
            yield from pool.map(self._reply, message_ids)

    def _call(self, app: ClientApp, request: Message, context: Context) -> Message:
        context.node_config[PARTITION_ID_KEY] = context.node_id
        context.state["carried"] = ConfigRecord({"app": cast(Any, cloudpickle).dumps(app)})
        reply, _ = self._backend.process_message(request, context)
        if isinstance(reply, Exception):
            raise reply
        return reply


def _run_carried_app(message: Message, context: Context) -> Message | Exception:
    """Runs on a worker. An error is returned, since Flower would reduce a raised one to its text, and log that."""
    TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, context.run_id, context.node_id
    app = pickle.loads(cast(bytes, context.state.pop("carried")["app"]))
    try:
        return app(message, context)
    except Exception as error:
        return error
