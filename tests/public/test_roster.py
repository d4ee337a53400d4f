import pytest

from fedrobust.public.errors import InputError
from fedrobust.public.roster import MAX_NEIGHBOURS, PublicKeys, Roster, check_site_name
from fedrobust.site.keys import SiteKeys
from tests.federation import STUDY, keyed_roster


def test_any_slip_in_a_pasted_key_is_noticed():
    keys = SiteKeys.generate().public
    text = keys.text
    assert PublicKeys.parse(text) == keys
    slips = [text[:place] + ("A" if text[place] != "A" else "B") + text[place + 1 :] for place in range(len(text))]
    for slip in [*slips, text[:-4], text + "AAAA", "", "é"]:
        with pytest.raises(InputError, match="site init"):
            PublicKeys.parse(slip)


@pytest.mark.parametrize("name", ["north", "St. Mary 2", "Zürich_ICU-3", "東京"])
def test_plain_names_are_accepted(name):
    assert check_site_name(name) == name


@pytest.mark.parametrize("name", ["", " a", "a ", "a\n", "\x1b[2J", 'a"', "../a", "-a", "a" * 65])
def test_names_that_could_be_more_than_text_are_refused(name):
    with pytest.raises(InputError, match="cannot be a site's name"):
        check_site_name(name)


def test_a_roster_names_the_site_whose_line_is_wrong():
    sites = keyed_roster()[0].study.sites
    with pytest.raises(InputError, match=r"sites\.north: this is not a site's key"):
        Roster(STUDY.replace(sites=sites | {"north": "TODO"}))
    with pytest.raises(InputError, match="north and south have the same key"):
        Roster(STUDY.replace(sites=sites | {"north": sites["south"]}))


def test_separate_sites_need_to_be_three_and_to_share_a_period():
    with pytest.raises(InputError, match="lists 2, and masks need at least 3"):
        Roster.for_deployment(keyed_roster(["a", "b"])[0].study)
    with pytest.raises(InputError, match="period"):
        Roster.for_deployment(keyed_roster()[0].study.replace(person=None, time="hour"))


@pytest.mark.parametrize("size", [1, 3, 17, 18, 50])
def test_neighbours_are_mutual_and_as_many_as_allowed(size):
    roster, _ = keyed_roster([f"site{number}" for number in range(size)])
    for name in roster.names:
        assert len(roster.neighbours(name)) == min(size - 1, MAX_NEIGHBOURS)
        assert all(name in roster.neighbours(other) for other in roster.neighbours(name))
