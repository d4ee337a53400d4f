"""What a release says, before masks: functions on the grid and a few totals. Sites' evidence adds up.

In a study with [privacy], the table is one column of noisy whole numbers instead; see `privacy`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fedrobust.public import privacy
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import InputError
from fedrobust.public.study import Study

REPLICATES = 256  # also the number of stretches that a study's period is cut into
ERAS = 8  # of the period; each is a whole number of stretches
CURVE_DRAWS = 31  # of the error in a site's own curve
COMPARISON_SCALE = 1e-4  # keeps a precise site's comparison inside the fixed-point range
_MOST_FEATURES_FOR_ERAS = 500

_TOTALS = {
    "rows": "rows used",
    "people": "people used",
    "left_out": "rows left out",
    "weight": "the rows' total weight",
    "weight_squares": "the sum of each row's squared weight",
    "block_squares": "the same by person, if the study names one",
    "score_squares": "the sum of squared scores",
    "tied_rows": "rows used if most outcomes are tied, else zero",
}
_COMPARISON_TOTALS = ("compared_sites", "compared_contrasts", "compared_variance", "compared_square")


@dataclass(frozen=True)
class Evidence:
    table: Floats  # a row per grid point, a column per function, in the order of `functions`
    totals: Floats  # in the order of `total_names`


@dataclass(frozen=True)
class Sums:
    """The same evidence in coefficients, the form that both sides compute in."""

    parts: Mapping[str, Floats]  # for each group in `functions`, a column of coefficients per function
    totals: Mapping[str, float]

    def on_grid(self, study: Study) -> Evidence:
        table = basis_for(study).on_grid @ np.column_stack([self.parts[name] for name in functions(study)])
        return Evidence(table, np.array([self.totals[name] for name in total_names(study)], dtype=float))

    @staticmethod
    def from_grid(study: Study, evidence: Evidence) -> "Sums":
        counts = functions(study)
        parts = np.split(basis_for(study).from_grid(evidence.table), np.cumsum([*counts.values()])[:-1], axis=1)
        totals = zip(total_names(study), evidence.totals.tolist(), strict=True)
        return Sums(dict(zip(counts, parts, strict=True)), dict(totals))


def eras(study: Study) -> int:
    """Into how many parts of the period the fit and probes are split, so that tuning can tell drift from signal."""
    settings = study.model
    tuned = settings.aggregation == "weighted" and not settings.penalty and not settings.site_intercepts
    # An era costs as many probes again, which is too much for the largest studies.
    affordable = basis_for(study).size <= _MOST_FEATURES_FOR_ERAS
    return ERAS if study.shares_clock and study.time not in study.inputs and tuned and affordable else 1


def takes_noise(study: Study) -> bool:
    """Whether a site can add its default noise. That needs weighted equations, and people to size it by."""
    return study.model.aggregation == "weighted" and not study.shares_clock and not study.privacy


def noise_can_cover(study: Study) -> bool:
    """Whether that noise would reach all that a site sends."""
    return takes_noise(study) and not study.model.site_curves


def functions(study: Study) -> dict[str, int]:
    """The groups of functions in a release, and how many each has."""
    basis, weighted = basis_for(study), study.model.aggregation == "weighted"
    counts = {
        "fit": eras(study),
        "probes": eras(study) * basis.size * weighted,
        "replicates": REPLICATES,
        "added_noise": int(takes_noise(study)),
        "comparison": (1 + len(basis.coarse)) * weighted,
        "site_curves": (1 + CURVE_DRAWS) * len(study.sites) * study.model.site_curves,
    }
    return {name: count for name, count in counts.items() if count}


def table_shape(study: Study) -> tuple[int, int]:
    if study.privacy:
        return len(privacy.Layout(study).triangle[0]), 1
    return basis_for(study).grid_size, sum(functions(study).values())


def total_names(study: Study) -> tuple[str, ...]:
    if study.privacy:
        return privacy.TOTALS
    return (*_TOTALS, *(_COMPARISON_TOTALS if study.model.aggregation == "weighted" else ()))


def check_deployable(study: Study) -> None:
    """Refuses a study that only a simulation, which sees every file, could complete."""
    if study.shares_clock and study.period is None:
        raise InputError(
            f"period: sites that share a clock must cut {study.time!r} into the same stretches; add its first and "
            "last value at the top of the study, as in period = [0, 35000] or period = [2021-01-01, 2024-01-01]"
        )


def disclosures(study: Study) -> list[str]:
    """What a release holds, in plain sentences."""
    (points, count), groups = table_shape(study), functions(study)
    if study.privacy:
        return [
            f"A table of {points} sums over people: products, in pairs, of the outcome and of public functions of the "
            "inputs. One person's rows together count at most once.",
            "Totals: people used; rows used"
            + (f", up to {study.privacy.counted_rows:,} for each person." if study.person else "."),
            "Every number has this site's share of the random noise added to it.",
        ]
    sentences = [f"A table of {count} functions, each evaluated at {points} public points."]
    if study.model.aggregation == "weighted":
        sentences += [
            "One function is this site's fitted curve, weighted by where the site has data.",
            f"{groups['probes']} functions (the probes) describe how the inputs are spread, singly and in pairs.",
            f"{groups['comparison']} functions and {len(_COMPARISON_TOTALS)} totals give the curve's level and broad "
            "shape with their precision, for the test that sites agree.",
        ]
    else:
        sentences.append("One function is this site's fitted curve, times its number of rows.")
    if takes_noise(study):
        sentences.append(
            "Unless a site's policy turns it off, the curve and the replicates carry random noise, and one function "
            "gives its size. In a small study, the probes and replicates come from inputs shifted at random."
        )
    if eras(study) > 1:
        sentences.append(
            f"The curve and the probes come once for each of {ERAS} eras of the period, so that tuning can tell drift "
            "from signal. In an era where only this site has data, masks do not hide them."
        )
    if study.shares_clock:
        sentences.append(
            f"{REPLICATES} functions are the residual scores of {REPLICATES} public stretches of time. The coordinator "
            "reads each stretch's score summed over sites; where only this site has data, that is this site's own."
        )
    else:
        sentences.append(f"{REPLICATES} functions (the replicates) are random mixtures of people's residual scores.")
    if study.model.site_curves:
        sentences.append(
            f"This site's own fitted curve and {CURVE_DRAWS} draws of its error. No other site adds to them, so "
            "MASKS DO NOT HIDE THEM: the coordinator sees this site's curve under its name."
        )
    return [*sentences, f"Totals: {'; '.join(_TOTALS.values())}."]
