import os

import pytest

from tests.network.processes import FEDROBUST, wait_until

pytestmark = [pytest.mark.network, pytest.mark.skipif(os.name != "posix", reason="process groups")]


def group_is_gone(leader):
    try:
        os.killpg(leader, 0)
    except ProcessLookupError:
        return True
    return False


@pytest.fixture
def demo(processes, tmp_path):
    return processes.start(*FEDROBUST, "demo", "--network", "--out", tmp_path / "out", start_new_session=True)


def test_the_demo_runs_over_the_network_and_leaves_no_process(demo, tmp_path):
    assert ": answered" in demo.finish()
    assert (tmp_path / "out" / "report.html").exists()
    assert group_is_gone(demo.popen.pid)


def test_a_demo_that_is_killed_leaves_no_process(demo):
    demo.await_output(": connected")
    demo.popen.kill()
    demo.popen.wait()
    assert wait_until(lambda: group_is_gone(demo.popen.pid))
