import math
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest

from fedrobust.flower.local import SiteRefused, exchange
from fedrobust.flower.local_grid import LocalGrid
from fedrobust.public.errors import InputError, Reason, Refusal
from fedrobust.public.evidence import table_shape, total_names
from fedrobust.site.keys import SiteKeys
from tests.federation import STUDY, random_evidence


def sites(count):
    return {f"ward/{number}\n": partial(random_evidence, number) for number in range(count)}


def fail(error):
    raise error


@pytest.mark.parametrize("count", [1, 2, 3, 17, 18, 40])
def test_the_sum_is_exact_to_rounding(count):
    total = exchange(STUDY, sites(count))
    parts = [random_evidence(number) for number in range(count)]
    exact = np.apply_along_axis(math.fsum, 0, [part.table for part in parts])
    np.testing.assert_allclose(total.table, exact, rtol=3e-16, atol=1e-18)
    np.testing.assert_array_equal(total.totals, sum(part.totals for part in parts))


def test_keys_and_order_do_not_change_a_bit():
    forward, backward = exchange(STUDY, sites(5)), exchange(STUDY, dict(reversed(sites(5).items())))
    assert forward.table.tobytes() == backward.table.tobytes()


def test_each_site_gets_one_request_and_sends_only_a_header_the_table_and_the_totals(monkeypatch):
    requests, replies = [], []
    push, pull = LocalGrid.push_messages, LocalGrid.pull_messages
    monkeypatch.setattr(LocalGrid, "push_messages", lambda grid, sent: requests.extend(sent) or push(grid, sent))
    monkeypatch.setattr(LocalGrid, "pull_messages", lambda grid, ids: replies.extend(pull(grid, ids)) or replies)
    exchange(STUDY, sites(4))

    assert len(requests) == len({request.metadata.dst_node_id for request in requests}) == len(replies) == 4
    for request in requests:
        assert {name: set(record) for name, record in request.content.items()} == {"header": {"format", "study"}}
    for reply in replies:
        assert {name: set(record) for name, record in reply.content.items()} == {
            "header": {"format", "study", "site", "signature"},
            "values": {"table", "totals"},
        }
        values = reply.content["values"]
        assert len(values["table"].data) == 16 * math.prod(table_shape(STUDY))
        assert len(values["totals"].data) == 16 * (len(total_names(STUDY)) + 1)
        assert np.unpackbits(np.frombuffer(values["table"].data, np.uint8)[15::16]).mean() == pytest.approx(0.5, 0.05)


def test_memory_does_not_grow_by_a_table_per_site():
    def peak(count):
        tracemalloc.start()
        exchange(STUDY, sites(count))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(44) - peak(4) < 10 * random_evidence(0).table.nbytes


def test_a_refusal_names_the_site_and_the_reason():
    with pytest.raises(SiteRefused, match=r"tiny refused: too few people: only 2") as caught:
        exchange(STUDY, sites(2) | {"tiny": partial(fail, Refusal(Reason.TOO_FEW_PEOPLE, "only 2"))})
    assert (caught.value.site, caught.value.reason) == ("tiny", Reason.TOO_FEW_PEOPLE)


def test_other_errors_reach_the_caller_with_the_sites_name():
    with pytest.raises(InputError, match="north: no period"):
        exchange(STUDY, {"north": partial(fail, InputError("no period"))})
    with pytest.raises(KeyError, match="at site 'north'"):
        exchange(STUDY, {"north": partial(fail, KeyError("bug"))})


def test_no_sites_is_an_error():
    with pytest.raises(InputError, match="at least one site"):
        exchange(STUDY, {})


def test_used_keys_can_travel_to_a_worker_process():
    keys = SiteKeys.generate()
    assert keys.public == pickle.loads(pickle.dumps(keys)).public
