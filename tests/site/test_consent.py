import pytest

from fedrobust.public.errors import InputError, Refusal
from fedrobust.site import answer
from fedrobust.site.consent import Consent
from tests.federation import NAMES, Federation

THREE = NAMES[:3]


@pytest.fixture
def federation(tmp_path):
    return Federation(tmp_path, (*NAMES, "harbour"))


@pytest.fixture
def first(federation):
    """A study of four sites, which north has answered."""
    study = federation.approve(federation.study(NAMES), ["north", "west"])
    federation.release(study, "north")
    return study


@pytest.mark.parametrize(
    "disguise", [{}, {"title": "Something new"}, {"model": {"penalty": 1}}, {"terms": ["Temp", "Age"]}]
)
def test_an_analysis_is_not_repeated_without_a_site_that_has_not_signed(federation, first, disguise):
    with pytest.raises(Refusal, match=r"west \(dropped\)"):
        federation.approve(federation.study(THREE, **disguise), ["north"])


def test_another_analysis_may_have_another_roster(federation, first):
    other = federation.approve(federation.study(THREE, terms=["Age"]), ["north"])
    assert federation.release(other, "north").study == other.hash


@pytest.mark.parametrize("order", [1, -1])
def test_approving_both_rosters_in_advance_gives_only_one_release(federation, order):
    one, other = [federation.approve(federation.study(names), ["north"]) for names in (NAMES, THREE)][::order]
    federation.release(one, "north")
    with pytest.raises(Refusal, match="without the consent"):
        federation.release(other, "north")


def test_a_withdrawal_lets_the_others_go_on_and_bars_the_first_sum(federation, first):
    withdrawal = answer.withdraw(federation.sites["west"], first)
    second = federation.approve(federation.study(THREE), ["north"], [withdrawal])
    assert federation.release(second, "north").study == second.hash
    with pytest.raises(Refusal, match="accept that in"):  # a later revision needs no new signature
        federation.approve(federation.study(THREE), ["north"])
    with pytest.raises(Refusal, match="withdrawn"):
        federation.release(first, "west")
    with pytest.raises(Refusal, match="withdrawn"):
        federation.approve(first, ["west"])


def test_a_site_that_has_released_cannot_withdraw(federation, first):
    federation.release(first, "west")
    with pytest.raises(InputError, match="has released for this study"):
        answer.withdraw(federation.sites["west"], first)


def test_a_withdrawal_counts_only_for_its_signer_and_its_study(federation, first):
    wrong = [
        answer.withdraw(federation.sites["south"], first),
        answer.withdraw(federation.sites["west"], federation.study(NAMES)),
    ]
    with pytest.raises(Refusal, match=r"west \(dropped\)"):
        federation.approve(federation.study(THREE), ["north"], wrong)


def test_each_site_added_or_dropped_must_sign_for_that_roster(federation, first):
    swapped, grown = federation.study([*THREE, "harbour"]), federation.study()
    west, harbour = (answer.consent(federation.sites[name], first, swapped) for name in ("west", "harbour"))
    with pytest.raises(Refusal, match=r"harbour \(added\), for study"):
        federation.approve(swapped, ["north"], [west])
    with pytest.raises(Refusal, match=r"harbour \(added\), for study"):
        federation.approve(grown, ["north"], [harbour])
    federation.release(federation.approve(swapped, ["north"], [west, harbour]), "north")
    with pytest.raises(Refusal, match="withdrawn"):
        federation.release(first, "west")
    with pytest.raises(InputError, match="need not consent"):
        answer.consent(federation.sites["south"], first, swapped)


def test_a_new_key_under_an_old_name_is_another_site(federation, first):
    impostor = first.replace(sites=first.sites | {"west": federation.sites["harbour"].keys.public.text})
    with pytest.raises(Refusal, match=r"west \(added\), west \(dropped\)"):
        federation.approve(impostor, ["north"])


def test_a_file_is_checked_against_its_signature(federation, first, tmp_path):
    withdrawal, path = answer.withdraw(federation.sites["south"], first), tmp_path / "signed"
    path.write_bytes(withdrawal.to_bytes())
    assert Consent.load(path) == withdrawal
    for forged in ({"key": first.sites["west"]}, {"first_study": "0" * 64}):
        path.write_bytes(withdrawal.model_copy(update=forged).to_bytes())
        with pytest.raises(InputError, match="altered"):
            Consent.load(path)
    path.write_text("[" * 10**5)
    with pytest.raises(InputError, match="not a withdrawal"):
        Consent.load(path)
