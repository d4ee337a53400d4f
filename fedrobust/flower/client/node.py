"""A SuperNode that runs only the installed ClientApp.

Flower's own SuperNode downloads the coordinator's app and runs it beside the data, and listens on a port for that
app's process. This one speaks the same Fleet API, but never fetches an app and listens on nothing.
"""

import logging
import time
from contextlib import suppress
from typing import NoReturn, cast

import httpx
from flwr.app import Context, Message, MessageType, RecordDict
from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import HEARTBEAT_MIN_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2, heartbeat_pb2, message_pb2, run_pb2
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable import inflatable_object as objects
from flwr.supercore.inflatable import inflatable_protobuf_utils as calls
from flwr.supercore.inflatable import inflatable_utils as transfer

from fedrobust.flower import messages
from fedrobust.flower.client.fleet import Fleet, OversizedResponse
from fedrobust.flower.client.site_app import report_refusal, site_app
from fedrobust.flower.heartbeat import heartbeat
from fedrobust.public.address import Address
from fedrobust.public.errors import InputError, Reason, Refusal
from fedrobust.site.folder import SiteFolder

_POLL_SECONDS = 1  # also the limit on the rate of requests
_SLOWEST_POLL_SECONDS = 10
_REQUEST_PARTS = ["ConfigRecord", "RecordDict", "Message"]
_STATUS_NEWS: dict[int, str] = {
    httpx.codes.PRECONDITION_FAILED: "Reached the coordinator. It admits this site once it runs a study that lists it.",
    httpx.codes.UNAUTHORIZED: "The coordinator refused this site's signature: it restarted, or a clock is wrong.",
}

_log = logging.getLogger(__name__)


def rest_after(poll_seconds: float) -> float:
    """A slow answer means a crowded SuperLink, whose time is better spent on releases than on polls."""
    return min(max(10 * poll_seconds, _POLL_SECONDS), _SLOWEST_POLL_SECONDS)


class SiteNode:
    def __init__(self, folder: SiteFolder, address: Address) -> None:
        self._folder = folder
        self._address = address
        self._fleet = Fleet(address, folder.certificate_file, folder.keys)
        self._app = site_app(folder)
        self._node = Node()
        self._news = ""

    def serve(self) -> NoReturn:
        """Answers until interrupted. After any break it connects afresh, and is handed open requests again."""
        try:
            while True:
                try:
                    self._session()
                except (httpx.HTTPError, transfer.ObjectPushError, ValueError) as error:
                    self._explain(error)
                time.sleep(_POLL_SECONDS)
        finally:
            self._folder.contact_file.unlink(missing_ok=True)
            if self._node.node_id:
                with suppress(httpx.HTTPError):
                    self._fleet.DeactivateNode(fleet_pb2.DeactivateNodeRequest(node_id=self._node.node_id))

    def _session(self) -> NoReturn:
        self._node = Node()
        hello = fleet_pb2.ActivateNodeRequest(
            public_key=self._folder.keys.public.node_pem, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        self._node = Node(node_id=self._fleet.ActivateNode(hello).node_id)
        self._tell(f"Connected to {self._address} as {self._folder.name}.")
        self._beat()
        with heartbeat(self._beat):
            while True:
                asked = time.monotonic()
                pulled = self._fleet.PullMessages(fleet_pb2.PullMessagesRequest(node=self._node))
                rest = rest_after(time.monotonic() - asked)
                if pulled.messages_list and pulled.message_object_trees:
                    self._handle(pulled.messages_list[0], pulled.message_object_trees[0])
                time.sleep(rest)

    def _beat(self) -> None:
        beat = heartbeat_pb2.SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)
        self._fleet.SendNodeHeartbeat(beat)
        self._folder.contact_file.touch()

    def _handle(self, header: message_pb2.Message, tree: message_pb2.ObjectTree) -> None:
        try:
            self._send(self._reply(message_from_proto(header), tree))
        except httpx.HTTPStatusError as error:
            if error.response.status_code != httpx.codes.FORBIDDEN:
                raise
            _log.info("The coordinator's run ended before this site's reply.")
        except (ValueError, transfer.ObjectPullError):
            report_refusal(self._folder, Refusal(Reason.UNKNOWN_REQUEST, "it did not arrive whole"))

    def _reply(self, envelope: Message, tree: message_pb2.ObjectTree) -> Message:
        try:
            request = self._open(envelope, tree)
        except Refusal as refusal:
            report_refusal(self._folder, refusal)
            return messages.refusal(refusal.reason, to=envelope)
        return self._app(request, Context(envelope.metadata.run_id, self._node.node_id, {}, RecordDict(), {}))

    def _open(self, envelope: Message, tree: message_pb2.ObjectTree) -> Message:
        """The whole request. Anything of another form is refused before it is unpacked."""
        run_id = envelope.metadata.run_id
        run = self._fleet.GetRun(run_pb2.GetRunRequest(node=self._node, run_id=run_id)).run
        if run.fab_id != f"{messages.PUBLISHER}/{messages.APP_NAME}":
            raise Refusal(Reason.OTHER_APP, f"the coordinator sent {run.fab_id[:80]!r}")
        ids = [part.object_id for part in objects.iterate_object_tree(tree)]
        if envelope.metadata.message_type != MessageType.QUERY or len(ids) != len(_REQUEST_PARTS):
            raise Refusal(Reason.UNKNOWN_REQUEST)
        pull = calls.make_pull_object_fn_protobuf(self._fleet.PullObject, self._node, run_id)
        try:
            parts = transfer.pull_objects(ids, pull, max_time=10, initial_backoff=0.05, backoff_cap=1)
        except OversizedResponse as error:
            raise Refusal(Reason.UNKNOWN_REQUEST, "it is too large") from error
        try:
            if [objects.get_object_head_values_from_object_content(parts[id_])[0] for id_ in ids] != _REQUEST_PARTS:
                raise Refusal(Reason.UNKNOWN_REQUEST)
            content = cast(Message, transfer.inflate_object_from_contents(tree.object_id, parts)).content
        except Exception as error:  # the bytes are the coordinator's, and Flower's parsers raise many kinds
            raise Refusal(Reason.UNKNOWN_REQUEST) from error
        return make_message(envelope.metadata, content)

    def _send(self, reply: Message) -> None:
        with objects.no_object_id_recompute():
            reply.metadata.__dict__["_message_id"] = reply.object_id  # as Flower does; it has no setter
            announcement = fleet_pb2.PushMessagesRequest(
                node=self._node,
                messages_list=[message_to_proto(remove_content_from_message(reply))],
                message_object_trees=[objects.get_object_tree(reply)],
            )
            wanted = self._fleet.PushMessages(announcement)
            run_id, session = reply.metadata.run_id, wanted.session_id
            push = calls.make_push_object_fn_protobuf(self._fleet.PushObject, self._node, run_id, session)
            parts = objects.get_all_nested_objects(reply)
            transfer.push_objects(parts, push, object_ids_to_push=set(wanted.objects_to_push))
        _log.info("Sent the reply.")

    def _explain(self, error: Exception) -> None:
        if isinstance(error, httpx.HTTPStatusError):
            status = error.response.status_code
            if status == httpx.codes.PRECONDITION_FAILED:
                self._folder.contact_file.touch()
            self._tell(_STATUS_NEWS.get(status, f"The coordinator answered with status {status}; trying again."))
        elif isinstance(error, httpx.ConnectError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise InputError(
                f"{self._address} did not show the certificate in {self._folder.certificate_file}, or that has "
                f"expired; nothing was sent. Check the address and the file with the coordinator. {error}"
            )
        else:
            self._tell(f"Cannot reach {self._address} ({error}); trying again.")

    def _tell(self, news: str) -> None:
        if news != self._news:
            self._news = news
            _log.info(news)
