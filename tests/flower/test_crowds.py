"""What keeps a SuperLink with many sites responsive."""

from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.federation import NoOpFederationManager

from fedrobust.flower import messages
from fedrobust.flower.client.node import rest_after
from fedrobust.flower.server.link_state import ResumingLinkState


def test_a_site_polls_less_often_when_answers_are_slow():
    assert [rest_after(seconds) for seconds in (0.005, 0.4, 14)] == [1, 4, 10]


def test_a_poll_checks_only_the_nodes_own_request_and_delivers_it_once(monkeypatch):
    TaskIdentity.task_id = TaskIdentity.run_id = TaskIdentity.node_id = 1
    state, checked = ResumingLinkState(NoOpFederationManager(), InMemoryObjectStore()), []
    monkeypatch.setattr(InMemoryLinkState, "_check_stored_messages", lambda _, ids: checked.extend(ids))
    state.message_ins_store = {f"to-{node}": messages.request("0" * 64, node, ttl=60) for node in range(2, 50)}
    assert state.get_message_ins(7, limit=1) == [state.message_ins_store["to-7"]]
    assert state.get_message_ins(7, limit=1) == []
    assert checked == ["to-7"]
