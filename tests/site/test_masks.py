import zlib

import numpy as np
import pytest
from scipy import stats

from fedrobust.public import fixed_point
from fedrobust.public.evidence import Evidence
from fedrobust.public.roster import Roster
from fedrobust.site.keys import SiteKeys
from fedrobust.site.masks import seal
from tests.federation import NAMES, STUDY, random_evidence

KEYS = {name: SiteKeys(bytes([number]) * 32) for number, name in enumerate(NAMES)}  # fixed, so the tests are too
ROSTER = Roster(STUDY.replace(sites={name: keys.public.text for name, keys in KEYS.items()}))
EVIDENCE = random_evidence(0)
BLANK = Evidence(0 * EVIDENCE.table, 0 * EVIDENCE.totals)


def table(name, evidence=EVIDENCE, roster=ROSTER):
    return fixed_point.from_bytes(bytearray(seal(evidence, roster, name, KEYS[name]).table))


def looks_random(words):
    octets = words.view(np.uint8)
    uniform = all(stats.chisquare(np.bincount(place, minlength=256)).pvalue > 1e-6 for place in octets.T)
    return uniform and len(zlib.compress(octets.tobytes())) > octets.size


@pytest.mark.parametrize("evidence", [EVIDENCE, BLANK])
def test_one_release_looks_like_random_bytes(evidence):
    assert looks_random(table("north", evidence))
    assert not looks_random(fixed_point.encode(evidence.table.ravel(), 4))


def test_the_totals_are_masked_too():
    assert fixed_point.from_bytes(seal(BLANK, ROSTER, "north", KEYS["north"]).totals).min() > 2**32


def test_the_sum_stays_masked_until_the_last_site_is_in():
    total = table(NAMES[0], BLANK)
    for name in NAMES[1:]:
        assert looks_random(total)
        fixed_point.add(total, table(name, BLANK))
    assert not total.any()


def test_a_new_revision_has_new_masks_and_a_new_seed():
    revised = Roster(ROSTER.study.replace(revision=2))
    difference = table("north")
    fixed_point.subtract(difference, table("north", roster=revised))
    assert looks_random(difference)
    assert KEYS["north"].seed(ROSTER.study.hash) != KEYS["north"].seed(revised.study.hash)


def test_keys_do_not_print():
    assert repr(KEYS["north"]) == "SiteKeys()"
