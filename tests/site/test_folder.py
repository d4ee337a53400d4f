import os
import tomllib

import pytest

from fedrobust.public.errors import InputError
from fedrobust.site.folder import SiteFolder
from fedrobust.site.policy import Policy
from tests.federation import Federation, keyed_roster


def test_a_new_folder_has_the_default_policy_and_a_line_for_the_roster(tmp_path):
    folder = SiteFolder.create(tmp_path / "a" / "b", "St. Mary")
    assert Policy.load(folder.policy_file) == Policy()
    assert tomllib.loads(folder.roster_line) == {"St. Mary": folder.keys.public.text}


def test_keys_and_policy_are_never_replaced(tmp_path):
    (tmp_path / "policy.toml").write_text("min_people = 20")
    first = SiteFolder.create(tmp_path, "north")
    assert SiteFolder.create(tmp_path, "north").keys == first.keys
    assert Policy.load(first.policy_file).min_people == 20
    with pytest.raises(InputError, match="belongs to the site north"):
        SiteFolder.create(tmp_path, "south")


@pytest.mark.parametrize("content", ["", "\n", "# This site's own rules.\n"])
def test_an_emptied_policy_stops_the_site_until_it_sets_a_rule(tmp_path, content):
    federation = Federation(tmp_path)
    study, site = federation.approve(federation.study(), ["north"]), federation.sites["north"]
    site.policy_file.write_text(content)
    with pytest.raises(InputError, match=r"policy\.toml sets no rule"):
        federation.release(study, "north")
    site.policy_file.write_text("min_people = 5")
    assert site.policy == Policy()


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_keys_are_for_their_owner_alone(tmp_path):
    SiteFolder.create(tmp_path, "north")
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("keys.json", "ledger.sqlite", "log.jsonl")} == {0o600}
    (tmp_path / "keys.json").chmod(0o640)
    with pytest.raises(InputError, match="open to other users"):
        SiteFolder.open(tmp_path)


@pytest.mark.parametrize("content", ["", "[" * 4000, '{"format": 2}', '{"format": 1, "name": "a", "secret": "00"}'])
def test_damaged_keys_are_an_error(tmp_path, content):
    SiteFolder.create(tmp_path, "north")
    (tmp_path / "keys.json").write_text(content)
    with pytest.raises(InputError, match="damaged"):
        SiteFolder.open(tmp_path)


def test_a_study_must_list_the_site_with_its_own_key(tmp_path):
    federation = Federation(tmp_path)
    with pytest.raises(InputError, match="does not list west"):
        federation.sites["west"].roster(federation.study(["east", "north", "south"]))
    with pytest.raises(InputError, match="has another key for west"):
        federation.sites["west"].roster(keyed_roster()[0].study)
