"""What a running deployment lets through, and what it does not."""

import shutil
from contextlib import closing
from http.client import HTTPSConnection

import httpx
import polars as pl
import pytest
from flwr.app import ConfigRecord, Message, RecordDict

from fedrobust.coordinator.folder import ServerFolder
from fedrobust.flower import messages
from fedrobust.flower.server.gates import MAX_REQUEST_BYTES
from fedrobust.flower.server.run import MANIFEST, flower_run
from fedrobust.public.errors import Reason
from fedrobust.public.roster import Roster
from fedrobust.site import answer
from fedrobust.site.folder import SiteFolder
from tests.federation import MARKER, NAMES, events, ward
from tests.network.processes import wait_until
from tests.network.relay import trusting

pytestmark = pytest.mark.network


def ask_north(deployment, study, bundle, make_request):
    """One request from a coordinator that does not use `fedrobust run`."""
    roster = Roster(study)
    with flower_run(deployment.server, roster, bundle) as grid:
        key = roster.keys["north"].node_pem
        [node] = wait_until(lambda: [node.node_id for node in grid.get_nodes() if node.public_key == key])
        ids = grid.push_messages([make_request(node)])
        return wait_until(lambda: grid.pull_messages(ids))[0]


def test_a_run_is_one_request_and_one_reply_for_each_site(deployment):
    study = deployment.approve(deployment.study())
    start = len(deployment.relay.sent)
    output = deployment.run(study).finish()
    for name in NAMES:
        assert f"{name}: answered" in output
        assert deployment.events(name, study) == ["approved", "requested", "released"]
    assert deployment.relay.sent.count(b"/v1/fleet/push-messages", start) == len(NAMES)
    deployment.check_model(study)
    deployment.at_sites.fedrobust("site", "status", deployment.root / "north").finish()
    deployment.at_hub.fedrobust("server", "status", deployment.server.path).finish()


def test_an_unapproved_study_is_refused_until_it_is_approved(deployment):
    study = deployment.approve(deployment.study(), NAMES[:3])
    assert f"west: refused: {Reason.NOT_APPROVED}" in deployment.run(study).finish(status=2)
    assert not deployment.out(study).exists()
    deployment.approve(study, ["west"])
    deployment.run(study).finish()
    deployment.check_model(study)


def test_a_changed_roster_is_refused(deployment):
    study = deployment.approve(deployment.study())
    changed = study.replace(sites={name: study.sites[name] for name in NAMES[:3]})
    output = deployment.run(changed).finish(status=2)
    assert all(f"  {name}: refused: {Reason.NOT_APPROVED}" in output for name in NAMES[:3])


def test_code_from_the_coordinator_is_never_fetched_or_run(deployment, tmp_path):
    study = deployment.approve(deployment.study())
    trace = tmp_path / "ran"
    code = {"clients/client_app.py": f"open({str(trace)!r}, 'w')".encode()}
    other = code | {"pyproject.toml": MANIFEST.replace('name = "fedrobust"', 'name = "other"').encode()}
    disguised = code | {"pyproject.toml": MANIFEST.encode()}

    reply = ask_north(deployment, study, other, lambda node: messages.request(study.hash, node, 600))
    assert reply.error.reason == Reason.OTHER_APP
    for kind, records in [("train", ["header"]), ("query", ["rows"]), ("query", ["header", "more"])]:
        content = RecordDict({name: ConfigRecord({"format": 1, "study": study.hash, name: 1}) for name in records})
        reply = ask_north(deployment, study, disguised, lambda node, c=content, k=kind: Message(c, node, k))
        assert reply.error.reason == Reason.UNKNOWN_REQUEST

    assert not trace.exists()
    assert b"get-fab" not in deployment.relay.sent
    assert deployment.sites["north"].ledger.release(study.hash) is None
    assert [line["event"] for line in events(deployment.sites["north"])[-4:]] == ["refused"] * 4


def test_an_oversized_request_is_not_read(deployment):
    study = deployment.approve(deployment.study())
    content = RecordDict({"header": ConfigRecord({"format": 1, "study": study.hash, "padding": bytes(2**20)})})
    bundle = {"pyproject.toml": MANIFEST.encode()}
    reply = ask_north(deployment, study, bundle, lambda node: Message(content, node, "query"))
    assert reply.error.reason == Reason.UNKNOWN_REQUEST


def test_the_coordinator_cannot_hold_sums_with_and_without_a_site(deployment):
    first = deployment.approve(deployment.study(terms=["Age"]), NAMES[:3])
    second = deployment.approve(deployment.study(NAMES[:3], terms=["Age"]))
    assert "west: refused" in deployment.run(first).finish(status=2)
    deployment.stop("west")
    assert deployment.run(second).finish(status=2).count(f"refused: {Reason.NEEDS_CONSENT}") >= 3

    deployment.approve(first, ["west"])
    deployment.approve(second, consents=[answer.withdraw(deployment.sites["west"], first)])
    deployment.bring_up()
    deployment.run(second).finish()
    assert f"west: refused: {Reason.WITHDRAWN}" in deployment.run(first).finish(status=2)
    deployment.check_model(second)
    assert not deployment.out(first).exists()


def test_an_unknown_node_is_not_let_in(deployment, tmp_path):
    stranger = SiteFolder.create(tmp_path, "north")
    shutil.copy(deployment.server.certificate_file, stranger.certificate_file)
    node = deployment.node(stranger)
    node.await_output("admits this site once")
    deployment.run(deployment.approve(deployment.study())).finish()
    node.kill()
    assert "Connected" not in node.output


def test_a_site_refuses_a_coordinator_with_another_certificate(deployment, processes, tmp_path):
    site = SiteFolder.create(tmp_path / "site", "north")
    shutil.copy(ServerFolder.create(tmp_path / "other").certificate_file, site.certificate_file)
    node = processes.fedrobust("site", "run", site.path, "--server", deployment.server.services().fleet_address)
    assert "did not show the certificate" in node.finish(status=2)


def test_the_open_port_passes_only_signed_calls_to_the_fleet_api(deployment):
    services = deployment.server.services()
    headers = {"content-type": "application/protobuf", "fedrobust-control-secret": services.control_secret}
    options = {"verify": trusting(deployment.server), "headers": headers, "trust_env": False, "timeout": 60}
    with httpx.Client(base_url=f"https://{services.fleet_address}", **options) as client:
        control = "/v1/control/list-nodes"
        assert client.post(f"http://127.0.0.1:{services.control_port}{control}").status_code == 200
        for path in [control, "/v1/runtime/acquire-task", "/v1/fleet/%2e%2e/control/list-nodes"]:
            assert client.post(path).status_code == 404
        assert [client.get(path).status_code for path in ("/docs", "/health")] == [404, 404]
        assert client.post("/v1/fleet/pull-messages").status_code == 401
        client.headers["fedrobust-control-secret"] = "wrong"
        assert client.post(f"http://127.0.0.1:{services.control_port}{control}").status_code == 401
        with pytest.raises(httpx.TransportError):
            client.post(f"http://{services.fleet_address}/v1/fleet/pull-messages")
    host, port = services.fleet_address.split(":")
    for header, status in [(("Content-Length", MAX_REQUEST_BYTES + 1), 413), (("Transfer-Encoding", "chunked"), 411)]:
        with closing(HTTPSConnection(host, int(port), timeout=60, context=trusting(deployment.server))) as connection:
            connection.putrequest("POST", "/v1/fleet/push-object")
            connection.putheader(*header)
            connection.endheaders()
            assert connection.getresponse().status == status


def test_no_cell_or_id_reaches_the_coordinator_in_runs_that_work_or_fail(deployment):
    deployment.run(deployment.approve(deployment.study())).finish()
    study = deployment.approve(deployment.study())
    ward("east").with_columns(HR=pl.col("note")).write_csv(deployment.data("east"))
    ward("north", people=2).write_csv(deployment.data("north"))
    ward("south").rename({"Temp": MARKER}).write_csv(deployment.data("south"))
    try:
        output = deployment.run(study).finish(status=2)
    finally:
        for name in NAMES:
            ward(name).write_csv(deployment.data(name))

    assert f"east: refused: {Reason.UNREADABLE_DATA}" in output
    assert f"north: refused: {Reason.TOO_FEW_PEOPLE}" in output
    assert MARKER in events(deployment.sites["east"])[-1]["cause"]  # so the site's own error did quote a cell
    assert Reason.UNREADABLE_DATA.encode() in deployment.relay.sent  # so the relay does see inside TLS
    files = [path.read_bytes() for path in deployment.hub.rglob("*") if path.is_file()]
    assert not any(MARKER.encode() in content for content in [deployment.relay.sent, *files])
