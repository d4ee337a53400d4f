"""A Flower Grid whose nodes live in this process."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid, ServerApp
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity


class LocalGrid(Grid):
    """A node answers when its reply is pulled, so only one reply is in memory at a time."""

    def __init__(self, apps: Mapping[bytes, ClientApp]) -> None:
        """Takes each node's app by the node's public key."""
        self._apps = apps
        self._keys = dict(enumerate(apps, SUPERLINK_NODE_ID + 1))
        self._run = Run.create_empty(run_id=1)
        self._requests: dict[str, Message] = {}
        self._numbers = count()

    def serve(self, app: ServerApp) -> None:
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, self.run.run_id, SUPERLINK_NODE_ID
        app(self, self._context(SUPERLINK_NODE_ID))

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> Iterable[int]:
        return list(self._keys)

    def get_nodes(self) -> Iterable[NodeInfo]:
        return [NodeInfo(node_id=node, public_key=key) for node, key in self._keys.items()]

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        pushed = {str(next(self._numbers)): message for message in messages}
        for message_id, message in pushed.items():
            message.metadata.__dict__["_message_id"] = message_id  # as Flower's own grids do; it has no setter
        self._requests |= pushed
        return list(pushed)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        return map(self._reply, message_ids)

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        return list(self.pull_messages(self.push_messages(messages)))

    def _reply(self, message_id: str) -> Message:
        request = self._requests.pop(message_id)
        node = request.metadata.dst_node_id
        return self._call(self._apps[self._keys[node]], request, self._context(node))

    def _call(self, app: ClientApp, request: Message, context: Context) -> Message:
        return app(request, context)

    def _context(self, node: int) -> Context:
        return Context(self.run.run_id, node, node_config={}, state=RecordDict(), run_config={})
