"""The SuperLink's memory, made to outlast a site that is cut off in mid-exchange."""

from flwr.app import Message
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.date import now
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree

MAX_MESSAGE_PARTS = 64  # of up to 5 MiB each; the largest study's release needs far fewer


class ResumingLinkState(InMemoryLinkState):
    """Handing a request over again is safe, because a site repeats its one answer byte for byte."""

    def activate_node(self, node_id: int, heartbeat_interval: float) -> bool:
        """Lets a restarted node in at once, with its open requests. Flower would wait, and lose them."""
        with self.lock:
            for request_id, request in self.message_ins_store.items():
                if request.metadata.dst_node_id == node_id:
                    self._drop_unfinished_reply(request_id)
                    if request_id not in self.message_ins_id_to_message_res_id:
                        request.metadata.delivered_at = ""
            self.deactivate_node(node_id)
            return super().activate_node(node_id, heartbeat_interval)

    def get_message_ins(self, node_id: int, limit: int | None, *, run_id: int | None = None) -> list[Message]:
        """Checks only this node's requests. Flower checks every node's at each poll, so its work grows as sites²."""
        with self.lock:
            waiting = [
                request_id
                for request_id, request in self.message_ins_store.items()
                if request.metadata.dst_node_id == node_id
                and not request.metadata.delivered_at
                and run_id in (None, request.metadata.run_id)
            ]
            self._check_stored_messages(set(waiting))
            requests = [self.message_ins_store[id_] for id_ in waiting if id_ in self.message_ins_store][:limit]
            for request in requests:
                request.metadata.delivered_at = now().isoformat()
            return requests

    def get_message_res(self, message_ids: set[str], run_id: int) -> list[Message]:
        """Holds back a reply until all of it is here. Flower's Grid would block on it for minutes."""
        with self.lock:
            arriving = set(filter(self._unfinished_reply, message_ids))
            for request_id in list(arriving):
                node = self.nodes[self.message_ins_store[request_id].metadata.dst_node_id]
                if node.online_until < now().timestamp():
                    self._drop_unfinished_reply(request_id)
                    arriving.remove(request_id)
            return super().get_message_res(message_ids - arriving, run_id)

    def store_message_and_object_tree(
        self, message: Message, object_tree: ObjectTree, session_id: str
    ) -> tuple[bool, list[str]]:
        if sum(1 for _ in iterate_object_tree(object_tree)) > MAX_MESSAGE_PARTS:
            return False, []
        return super().store_message_and_object_tree(message, object_tree, session_id)

    def _unfinished_reply(self, request_id: str) -> bool:
        reply_id = self.message_ins_id_to_message_res_id.get(request_id)
        if reply_id is None or reply_id not in self.object_store:
            return False
        parts = iterate_object_tree(self.object_store.get_object_tree(reply_id))
        return not all(self.object_store.get(part.object_id) for part in parts)

    def _drop_unfinished_reply(self, request_id: str) -> None:
        if self._unfinished_reply(request_id):
            reply_id = self.message_ins_id_to_message_res_id.pop(request_id)
            del self.message_res_store[reply_id]
            self.object_store.delete(reply_id)
