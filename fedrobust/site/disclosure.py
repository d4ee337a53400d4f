"""The "people, not rows" rules: what a site keeps out of its release."""

import numpy as np

from fedrobust.public.arrays import Flags, Floats, Ints
from fedrobust.public.columns import Column
from fedrobust.public.errors import Reason, Refusal
from fedrobust.public.study import Study
from fedrobust.site.policy import Policy
from fedrobust.tables.rows import Rows

_SAMPLE = 4096  # rows that first vouch for the rest, so that a large site sorts only its sparse stretches
_BINS = 256


def screen(study: Study, rows: Rows, policy: Policy) -> Rows:
    """The rows that may be used. Refuses if they come from too few people."""
    policy.check(study)
    if study.privacy:
        return rows  # these rules let one person decide whether others are used, and a refusal has no noise
    if study.period and rows.time is not None:
        rows = _keep(rows, (study.period[0] <= rows.time) & (rows.time <= study.period[1]), "outside the period")
    _require_people(study, rows, policy)
    if (need := policy.neighbours(study, rows.people)) == 1:
        return rows
    supported = np.ones(len(rows), dtype=bool)
    for name, values in zip(study.inputs, rows.inputs, strict=True):
        supported &= _has_company(values, rows.person, study.columns[name], policy.neighbourhood, need)
    rows = _keep(rows, supported, f"fewer than {need} {units(study)} have similar inputs")
    _require_people(study, rows, policy)
    return rows


def _keep(rows: Rows, which: Flags, cause: str) -> Rows:
    return rows if which.all() else rows.select(which, cause)


def units(study: Study) -> str:
    return "people" if study.person else "rows"


def _require_people(study: Study, rows: Rows, policy: Policy) -> None:
    if rows.people < policy.min_people:
        causes = "".join(f"; {count:,} rows left out: {cause}" for cause, count in rows.left_out.most_common(3))
        detail = f"{rows.people} usable {units(study)}, and the policy asks for {policy.min_people}{causes}"
        raise Refusal(Reason.TOO_FEW_PEOPLE, detail)


def _has_company(values: Floats, person: Ints | None, column: Column, neighbourhood: float, need: int) -> Flags:
    """Whether enough people are near each row in this input, or share its level."""
    low, high = column.ends
    reach = 0.0 if column.levels else neighbourhood + 1e-9  # the slack keeps ties from turning on the unit
    unit = (values - low) / (high - low)

    def enough(targets: Floats, reach: float, witnesses: Flags | slice) -> Flags:
        ids = None if person is None else person[witnesses]
        return _people_near(targets, reach, unit[witnesses], ids, column.cyclic, need)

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
