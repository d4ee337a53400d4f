"""The "people, not rows" rules: what a site keeps out of its release, and the risk that they leave."""

import numpy as np

from fedrobust.public.arrays import Flags, Floats, Ints
from fedrobust.public.basis import basis_for
from fedrobust.public.columns import Column
from fedrobust.public.errors import Reason, Refusal
from fedrobust.public.limits import MAX_LEVELS
from fedrobust.public.privacy import guarantee
from fedrobust.public.roster import MIN_SITES
from fedrobust.public.study import Study, Term, term_name
from fedrobust.site.policy import Policy
from fedrobust.tables.rows import Rows

_SAMPLE = 4096  # rows that first vouch for the rest, so that a large site sorts only its sparse stretches
_BINS = 256

# Measured by `python -m benchmarks.audit membership`, with the rules off, since they help little. By features and then
# by people in all: the attack's AUC on one person alone, and given a list of candidates.
MEMBERSHIP_AUC = {
    6: {15: (0.74, 0.81), 30: (0.67, 0.74), 100: (0.60, 0.64), 300: (0.57, 0.59), 1000: (0.53, 0.55)},
    24: {15: (0.88, 0.95), 30: (0.82, 0.91), 100: (0.69, 0.78), 300: (0.62, 0.69), 1000: (0.54, 0.61)},
    70: {15: (0.99, 1.00), 30: (0.97, 1.00), 100: (0.93, 1.00), 300: (0.81, 0.99), 1000: (0.66, 0.89)},
}


def screen(study: Study, rows: Rows, policy: Policy) -> Rows:
    """The rows that may be used. Refuses if they come from too few people."""
    if study.privacy:
        return rows  # these rules let one person decide whether others are used, and a refusal has no noise
    if policy.require_privacy:
        raise Refusal(Reason.NEEDS_PRIVACY, "ask the coordinator to add [privacy] to the study")
    if study.period and rows.time is not None:
        rows = _keep(rows, (study.period[0] <= rows.time) & (rows.time <= study.period[1]), "outside the period")
    _require_people(study, rows, policy)
    supported = np.ones(len(rows), dtype=bool)
    for name, values in zip(study.inputs, rows.inputs, strict=True):
        supported &= _has_company(values, rows.person, study.columns[name], policy)
    rows = _keep(rows, supported, f"fewer than {policy.min_neighbours} {_units(study)} have similar inputs")
    _require_people(study, rows, policy)
    return rows


def risks(study: Study, rows: Rows, policy: Policy) -> list[str]:
    """What the release may still tell about a person, in plain sentences."""
    if study.privacy:
        return [
            *guarantee(study),
            "Noise takes the place of the policy's rules on few people and isolated rows, so they do not apply.",
            "The guarantee covers the release, not your answer here: approve or decline on the study's merits, "
            "not on who is in the data.",
        ]
    sentences = [
        "The coordinator reads the exact sum over all sites. That is no guarantee of privacy; a study with [privacy] "
        "would give one.",
        _membership_risk(study, rows),
        "Someone who knows a person's inputs may read their outcome, if few people at any site are like them. In "
        "trials, a 90-year-old's heart rate was read with a typical error under 3 bpm; two people of 83 and 84 were "
        "enough for the default rule on isolated rows to keep that row.",
    ]
    for term in study.terms:
        if rare := _rare_combinations(study, term, rows, policy):
            sentences.append(
                f"Combinations of levels in {term_name(term)} that fewer than {policy.min_neighbours} {_units(study)} "
                f"here have: {rare}. Those rows are used, and unless other sites have more, their outcomes can be read."
            )
    if study.shares_clock:
        sentences.append("The study names no person, so the rules count rows: one person's many rows satisfy them.")
    return sentences


def _membership_risk(study: Study, rows: Rows) -> str:
    """From the trial that is nearest to this study without being safer, if there is one."""
    features, sites = basis_for(study).size, len(study.sites) or MIN_SITES
    tried_features = min((count for count in MEMBERSHIP_AUC if count >= features), default=max(MEMBERSHIP_AUC))
    trials, people = MEMBERSHIP_AUC[tried_features], rows.people * sites
    tried_people = max((count for count in trials if count <= people), default=min(trials))
    alone, listed = trials[tried_people]
    if study.shares_clock or study.model.aggregation == "mean" or study.model.site_curves:
        outlook = "A release of this study's kind was not tried."
    elif features > tried_features or people < tried_people:
        outlook = "This study's risk may be higher."
    else:
        outlook = "The risk falls with more people and fewer features."
    return (
        f"Someone who knows a person's data may tell whether they took part. This study has {features} features and, "
        f"with {sites} sites of this one's size, {people:,} {_units(study)}. In trials with {tried_features} features "
        f"and {tried_people:,} people, an attack told a member from an outsider {alone:.0%} of the time (50% is "
        f"guessing), and {listed:.0%} given a list of candidates. {outlook}"
    )


def _rare_combinations(study: Study, term: Term, rows: Rows, policy: Policy) -> int:
    """How many combinations of a term's levels too few people have. `screen` takes each input on its own."""
    lines = [rows.inputs[study.inputs.index(name)] for name in term if study.columns[name].levels]
    if len(lines) < 2:
        return 0
    cell = np.ravel_multi_index([line.astype(int) for line in lines], [MAX_LEVELS] * len(lines))
    if rows.person is not None:
        cell = np.unique([cell, rows.person], axis=1)[0]
    return int(np.sum(np.unique(cell, return_counts=True)[1] < policy.min_neighbours))


def _keep(rows: Rows, which: Flags, cause: str) -> Rows:
    return rows if which.all() else rows.select(which, cause)


def _units(study: Study) -> str:
    return "people" if study.person else "rows"


def _require_people(study: Study, rows: Rows, policy: Policy) -> None:
    if rows.people < policy.min_people:
        causes = "".join(f"; {count:,} rows left out: {cause}" for cause, count in rows.left_out.most_common(3))
        detail = f"{rows.people} usable {_units(study)}, and the policy asks for {policy.min_people}{causes}"
        raise Refusal(Reason.TOO_FEW_PEOPLE, detail)


def _has_company(values: Floats, person: Ints | None, column: Column, policy: Policy) -> Flags:
    """Whether enough people are near each row in this input, or share its level."""
    low, high = column.ends
    reach = 0.0 if column.levels else policy.neighbourhood + 1e-9  # the slack keeps ties from turning on the unit
    unit = (values - low) / (high - low)

    def enough(targets: Floats, reach: float, witnesses: Flags | slice) -> Flags:
        ids = None if person is None else person[witnesses]
        return _people_near(targets, reach, unit[witnesses], ids, column.cyclic, policy.min_neighbours)

    if len(unit) <= 4 * _SAMPLE:
        return enough(unit, reach, slice(None))
    bins = round(high - low) if column.levels else _BINS
    centres, cell = np.arange(bins + 1) / bins, (unit * bins + 0.5).astype(np.int16)
    margin = 0.0 if column.levels else 1 / bins
    settled = enough(centres, reach - margin, slice(None, None, len(unit) // _SAMPLE))
    supported = settled[cell]
    if not supported.all():
        doubtful = centres[np.unique(cell[~supported])]
        nearby = _people_near(centres, reach + 2 * margin, doubtful, None, column.cyclic, 1)
        supported[~supported] = enough(unit[~supported], reach, nearby[cell])
    return supported


def _people_near(targets: Floats, reach: float, values: Floats, person: Ints | None, cyclic: bool, need: int) -> Flags:
    """Whether at least `need` people have a value within `reach` of each target."""
    person = np.arange(len(values)) if person is None else person
    if cyclic:
        values, person = np.concatenate([values - 1, values, values + 1]), np.tile(person, 3)
    # Each person covers a union of intervals; merged, those count the person once at any target.
    order = np.lexsort((values, person))
    values, person = values[order], person[order]
    opens = np.ones(len(values), dtype=bool)
    opens[1:] = (person[1:] != person[:-1]) | (np.diff(values) > 2 * reach)
    starts, ends = np.sort(values[opens] - reach), np.sort(values[np.roll(opens, -1)] + reach)
    return starts.searchsorted(targets, "right") - ends.searchsorted(targets, "left") >= need
