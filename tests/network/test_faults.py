"""Processes die and links break. Each run ends in the right model or a clear failure, and a rerun succeeds."""

from contextlib import closing
from http.client import HTTPSConnection

import pytest

from tests.federation import NAMES, events
from tests.network.processes import wait_until
from tests.network.relay import trusting

pytestmark = pytest.mark.network

TABLE_UPLOAD = b"ArrayChunk"  # how Flower labels a part of an array


@pytest.fixture
def study(deployment):
    return deployment.approve(deployment.study())


def rerun(deployment, study):
    deployment.bring_up()
    deployment.run(study).finish()
    deployment.check_model(study)


def stalled_upload(deployment, study):
    """A run in which west has begun to send its table. The other sites are done."""
    with deployment.held("west"):
        run = deployment.run(study)
        for name in NAMES[:3]:
            run.await_output(f"{name}: answered")
        deployment.relay.stall_at = TABLE_UPLOAD
    assert deployment.relay.stalled.wait(60)
    return run


def test_a_site_is_missing(deployment, study):
    deployment.stop("west")
    output = deployment.run(study, "--wait", 1).finish(status=2)
    assert "  west: did not connect within 1 s" in output
    assert all(deployment.events(name, study) == ["approved"] for name in NAMES)
    rerun(deployment, study)


def test_a_site_is_killed_before_its_reply(deployment, study):
    with deployment.held("west"):
        run = deployment.run(study, "--timeout", 8)
        deployment.await_request("west", study)
        deployment.nodes["west"].kill()
    assert "  west: did not reply within 8 s" in run.finish(status=2)
    assert not deployment.out(study).exists()
    rerun(deployment, study)


def test_a_site_is_killed_during_its_reply(deployment, study):
    run = stalled_upload(deployment, study)
    deployment.nodes["west"].kill()
    assert "  west: its connection was lost before it replied" in run.finish(status=2)
    rerun(deployment, study)
    sent = [
        line["sha256"]
        for line in events(deployment.sites["west"])
        if line.get("study") == study.hash and "sha256" in line
    ]
    assert sent == [sent[0]] * 2


def test_a_site_is_killed_after_its_reply(deployment, study):
    with deployment.held("west"):
        run = deployment.run(study)
        run.await_output("north: answered")
        deployment.nodes["north"].kill()
    run.finish()
    deployment.check_model(study)
    rerun(deployment, study)


def test_a_link_is_cut_during_a_reply_and_restored(deployment, study):
    run = stalled_upload(deployment, study)
    complaints = deployment.nodes["west"].output.count("Cannot reach")
    deployment.relay.cut()
    wait_until(lambda: deployment.nodes["west"].output.count("Cannot reach") > complaints)
    deployment.relay.restore()
    run.finish()
    deployment.check_model(study)


def test_the_run_is_killed(deployment, study):
    with deployment.held("west"):
        run = deployment.run(study)
        deployment.await_request("west", study)
        run.kill()
    rerun(deployment, study)


def test_the_superlink_is_killed(deployment, study):
    with deployment.held("west"):
        run = deployment.run(study)
        deployment.await_request("west", study)
        deployment.superlink.kill()
        assert "no result: lost the services" in run.finish(status=1)
    assert "are not up" in deployment.run(study).finish(status=2)
    rerun(deployment, study)
    assert all(node.running for node in deployment.nodes.values())


def test_processes_that_share_a_folder_give_one_release(deployment, study, tmp_path):
    files = [tmp_path / "first", tmp_path / "second"]
    command = ["site", "release", deployment.root / "north", deployment.file(study), "--out"]
    with deployment.held("north"):
        started = [deployment.run(study), *(deployment.at_sites.fedrobust(*command, file) for file in files)]
        wait_until(lambda: deployment.events("north", study).count("requested") == 3)
    for process in started:
        process.finish()
    stored = deployment.sites["north"].ledger.release(study.hash).to_bytes()
    assert [file.read_bytes() for file in files] == [stored, stored]
    deployment.check_model(study)


def test_the_superlink_stops_tidily_during_an_upload(deployment):
    host, port = deployment.server.services().fleet_address.split(":")
    with closing(HTTPSConnection(host, int(port), timeout=60, context=trusting(deployment.server))) as upload:
        headers = {"content-type": "application/protobuf", "content-length": "1000", "expect": "100-continue"}
        upload.request("POST", "/v1/fleet/push-object", headers=headers)
        assert b"100 Continue" in upload.sock.recv(100)  # the SuperLink is now waiting for the body
        deployment.superlink.popen.terminate()
        deployment.superlink.finish()
    assert deployment.server.services() is None
