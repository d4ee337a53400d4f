"""What a release may still tell about a person, in plain sentences for the operator."""

from collections.abc import Iterator

import numpy as np

from fedrobust.public.basis import basis_for
from fedrobust.public.evidence import noise_can_cover
from fedrobust.public.limits import MAX_LEVELS
from fedrobust.public.privacy import guarantee
from fedrobust.public.roster import MIN_SITES
from fedrobust.public.study import Study, Term, term_name
from fedrobust.site.disclosure import units
from fedrobust.site.policy import Policy
from fedrobust.tables.rows import Rows

# The worst that `python -m benchmarks.audit membership unblurred` finds with at least this many people in all: the
# attack's AUC on one person alone, and given a list of candidates.
MEMBERSHIP_AUC = {
    "noise": {15: (0.70, 0.72), 30: (0.67, 0.68), 100: (0.61, 0.63), 300: (0.59, 0.60)},
    "exact": {15: (0.98, 1.00), 100: (0.95, 1.00), 300: (0.86, 1.00)},
}
_MOST_FEATURES_TRIED = 100


def risks(study: Study, rows: Rows, policy: Policy) -> list[str]:
    if study.privacy:
        return [
            *guarantee(study),
            "Its noise takes the place of the policy's first four rules, so they do not apply.",
            "The guarantee covers the release, not your answer here: approve or decline on the study's merits, "
            "not on who is in the data.",
        ]
    sentences = _noisy_risks(study, rows) if policy.hides(study) else [*_exact_risks(study, rows, policy)]
    if study.person is None:
        sentences.append(
            "The study names no person, so the rules count rows, and so does any noise. Someone with several rows is "
            "protected far less than this; if there is anyone like that, ask for a study with `person`."
        )
    return sentences


def _noisy_risks(study: Study, rows: Rows) -> list[str]:
    return [
        "This site adds its share of a little noise, and gives less weight to anyone who would stand out through it. "
        "That is no guarantee of privacy; a study with [privacy] would give one.",
        _membership_risk(study, rows, MEMBERSHIP_AUC["noise"]),
        "People with unusual inputs are at more risk than that: the sum can show that someone like them took part. "
        "A higher min_neighbours in the policy leaves more of them out.",
        "Someone who knows a person's inputs may learn a little about their outcome. In trials, the heart rate of a "
        "person who stood out was read with a typical error of 10 to 12 bpm, where knowing nothing gives 13.",
        "These figures are for one study, in which every site adds its noise. Further studies of the same people "
        "tell more.",
    ]


def _exact_risks(study: Study, rows: Rows, policy: Policy) -> Iterator[str]:
    if not noise_can_cover(study):
        yield f"NO NOISE HIDES {_uncovered(study)}. A release of this kind was not tried, and may tell more than this."
    else:
        yield "THIS SITE ADDS NO NOISE, since its policy has add_noise = false. That weakens the other sites' too."
    yield _membership_risk(study, rows, MEMBERSHIP_AUC["exact"])
    yield (
        "Someone who knows a person's inputs may read their outcome, if few people are like them. In "
        "trials without noise, a 90-year-old's heart rate was read with a typical error under 3 bpm; two people of 83 "
        "and 84 were enough for the rule on isolated rows to keep that row."
    )
    need = policy.neighbours(study, rows.people)
    for term in study.terms:
        if rare := _rare_combinations(study, term, rows, need):
            yield (
                f"Combinations of levels in {term_name(term)} that fewer than {need} {units(study)} here have: "
                f"{rare}. Those rows are used, and unless other sites have more, their outcomes can be read."
            )


def _uncovered(study: Study) -> str:
    if study.shares_clock:
        return "the sum of a study that has a time and no person"
    return "this site's own curve" if study.model.site_curves else 'the sum of a study with aggregation = "mean"'


def _membership_risk(study: Study, rows: Rows, trials: dict[int, tuple[float, float]]) -> str:
    """From the trial that is nearest to this study without being safer, if there is one."""
    sites = 1 if study.model.site_curves else len(study.sites) or MIN_SITES
    basis = "This site's own curve rests on" if sites == 1 else f"With {sites} sites of this one's size, the study has"
    people = rows.people * sites
    tried = max((count for count in trials if count <= people), default=min(trials))
    alone, listed = trials[tried]
    untried = people < tried or basis_for(study).size > _MOST_FEATURES_TRIED
    return (
        f"Someone who knows a person's data may tell whether they took part. {basis} "
        f"{people:,} {units(study)}. In trials with {tried:,} people or more, an attack told a member "
        f"from an outsider up to {alone:.0%} of the time (50% is guessing), and {listed:.0%} given a list of "
        "candidates."
        + (" This study's size was not tried, so its risk may be higher." if untried else "")
        + (" The risk is higher if the other sites are smaller." if sites > 1 else "")
    )


def _rare_combinations(study: Study, term: Term, rows: Rows, need: int) -> int:
    """How many combinations of a term's levels too few people have. `screen` takes each input on its own."""
    lines = [rows.inputs[study.inputs.index(name)] for name in term if study.columns[name].levels]
    if len(lines) < 2:
        return 0
    cell = np.ravel_multi_index([line.astype(int) for line in lines], [MAX_LEVELS] * len(lines))
    if rows.person is not None:
        cell = np.unique([cell, rows.person], axis=1)[0]
    return int(np.sum(np.unique(cell, return_counts=True)[1] < need))
