import pytest
from flwr.app import ConfigRecord, Error, Message, RecordDict
from flwr.clientapp import ClientApp

from fedrobust.coordinator.collect import Collector
from fedrobust.flower import messages
from fedrobust.flower.client.app import client_app
from fedrobust.flower.local_grid import LocalGrid
from fedrobust.flower.server.app import NoResult, Patience, server_app
from fedrobust.public.errors import InputError, Reason, Refusal
from tests.federation import MARKER, keyed_roster, sealed_releases

ROSTER, KEYS = keyed_roster()
RELEASES = dict(zip(ROSTER.names, sealed_releases(ROSTER, KEYS), strict=True))


def honest(release, asked):
    return client_app(lambda study: asked.append(study) or release, on_failure=print)


def replying(content):
    app = ClientApp()
    app.query()(lambda request, _: Message(content, reply_to=request))
    return app


def failure(asked=None, **replaced):
    """Why a run has no result when some sites' apps are replaced, or with None, absent."""
    apps = {name: honest(release, [] if asked is None else asked) for name, release in RELEASES.items()} | replaced
    grid = LocalGrid({ROSTER.keys[name].node_pem: app for name, app in apps.items() if app})
    with pytest.raises(NoResult) as caught:
        grid.serve(server_app(Collector(ROSTER), Patience(0, 0), print))
    return str(caught.value)


def test_nobody_is_asked_while_a_site_is_missing():
    asked = []
    assert "west: did not connect" in failure(asked, west=None)
    assert not asked


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (Refusal(Reason.TOO_FEW_PEOPLE, MARKER), Reason.TOO_FEW_PEOPLE),
        (InputError(MARKER), Reason.INTERNAL),
        (KeyError(MARKER), Reason.INTERNAL),
    ],
)
def test_a_failing_site_sends_a_fixed_reason_and_keeps_the_cause(error, reason, monkeypatch):
    def fail(_):
        raise error

    causes, replies, read = [], [], messages.read_reply
    monkeypatch.setattr(messages, "read_reply", lambda reply: replies.append(reply.deflate()) or read(reply))
    assert f"west: refused: {reason}\n" in failure(west=client_app(fail, causes.append))
    assert causes == [error]
    assert MARKER.encode() not in b"".join(replies)


def test_every_bad_reply_is_named_and_none_is_quoted():
    message = failure(
        east=replying(Error(0, "\x1b[2J")),
        north=replying(RecordDict()),
        south=replying(RecordDict({"header": ConfigRecord({"format": 2})})),
        west=honest(RELEASES["south"], []),
    )
    assert message.splitlines()[1:-1] == [
        "  east: its connection was lost before it replied",
        "  north: its reply is not a release",
        f"  south: refused: {Reason.OTHER_VERSION}",
        "  west: it sent another site's release",
    ]


@pytest.mark.parametrize("header", [{}, {"format": 1}, {"format": 1, "study": "../keys"}, {"format": 1, "study": 5}])
def test_a_request_must_name_a_study_by_its_hash(header, monkeypatch):
    content = RecordDict({"header": ConfigRecord(header)})
    monkeypatch.setattr(messages, "request", lambda _, node, ttl: Message(content, node, "query"))
    assert failure().count(Reason.UNKNOWN_REQUEST) == 4
