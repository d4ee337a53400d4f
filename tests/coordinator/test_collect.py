import re
from dataclasses import replace

import numpy as np
import pytest

from fedrobust.coordinator.collect import Collector, collect_files
from fedrobust.public.errors import InputError
from fedrobust.public.release import Release
from fedrobust.public.roster import Roster
from fedrobust.site.keys import SiteKeys
from fedrobust.site.masks import seal
from tests.federation import keyed_roster, random_evidence, sealed_releases

ROSTER, KEYS = keyed_roster()
RELEASES = sealed_releases(ROSTER, KEYS)
EAST = RELEASES[0].to_bytes()


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{release.site}.release" for release in RELEASES]
    for path, release in zip(paths, RELEASES, strict=True):
        path.write_bytes(release.to_bytes())
    return paths


def flip(content, place):
    changed = bytearray(content)
    changed[place] ^= 1
    return bytes(changed)


def test_files_add_up_in_any_order(files):
    expected = sum(random_evidence(seed).totals for seed in range(4))
    np.testing.assert_array_equal(collect_files(ROSTER, files).totals, expected)
    assert collect_files(ROSTER, files[::-1]).table.tobytes() == collect_files(ROSTER, files).table.tobytes()


def test_a_missing_site_is_named(files):
    with pytest.raises(InputError, match="no release from east, west"):
        collect_files(ROSTER, files[1:3])


def test_a_doubled_or_absent_file_is_named(files, tmp_path):
    (tmp_path / "copy").write_bytes(EAST)
    with pytest.raises(InputError, match="copy: it is a second release from east"):
        collect_files(ROSTER, [*files, tmp_path / "copy"])
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        collect_files(ROSTER, [tmp_path / "absent"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a release"),
        (b"stay,HR\n1,80\n", "not a release"),
        (EAST.replace(b"release 1", b"release 2", 1), "in format 2"),
        (EAST[:100], "header is damaged"),
        (EAST[:-1], "not of the study's size"),
        (EAST + bytes(2**22), "not of the study's size"),
        (flip(EAST, 5000), "altered"),
        (flip(EAST, -1), "altered"),
        (replace(RELEASES[1], site="east").to_bytes(), "altered"),
        (replace(RELEASES[0], site="\x1b[2J").to_bytes(), r"'\\x1b\[2J', which is not on the roster"),
        (seal(random_evidence(0), ROSTER, "east", SiteKeys.generate()).to_bytes(), "other keys"),
        (sealed_releases(Roster(ROSTER.study.replace(revision=2)), KEYS)[0].to_bytes(), "another study"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(files, content, cause):
    files[0].write_bytes(content)
    with pytest.raises(InputError, match=f"{re.escape(str(files[0]))}: .*{cause}"):
        collect_files(ROSTER, files)


def test_no_change_to_the_header_goes_unnoticed():
    for place in range(EAST.index(b"\n\n") + 2):
        with pytest.raises(InputError):
            Release.from_bytes(flip(EAST, place)).check(ROSTER)


def test_masks_that_do_not_cancel_are_detected(monkeypatch):
    monkeypatch.setattr(Roster, "neighbours", lambda *_: ["north", "south"])  # as if east ran other code
    collector = Collector(ROSTER)
    for release in [seal(random_evidence(0), ROSTER, "east", KEYS["east"]), *RELEASES[1:]]:
        collector.add(release)
    with pytest.raises(InputError, match="masks did not cancel"):
        collector.total()
