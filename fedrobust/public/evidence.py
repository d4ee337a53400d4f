"""What a release says, before masks: functions on the grid and a few totals. Sites' evidence adds up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import InputError
from fedrobust.public.study import Study

REPLICATES = 256  # also the number of stretches that a study's period is cut into

_TOTALS = {
    "rows": "rows used",
    "people": "people used",
    "left_out": "rows left out",
    "weight": "the rows' total weight",
    "block_squares": "the sum of each person's squared weight",
    "score_squares": "the sum of squared scores",
    "tied_rows": "rows used if most outcomes are tied, else zero",
}


@dataclass(frozen=True)
class Evidence:
    table: Floats  # a row per grid point; columns are the fit, any probes, and the replicates
    totals: Floats  # in the order of `total_names`


@dataclass(frozen=True)
class Sums:
    """The same evidence in coefficients, the form that both sides compute in."""

    fit: Floats
    information: Floats | None  # H; a mean of curves sends none
    replicates: Floats
    totals: Mapping[str, float]

    def on_grid(self, study: Study) -> Evidence:
        probes = [] if self.information is None else [self.information]
        table = basis_for(study).on_grid @ np.column_stack([self.fit, *probes, self.replicates])
        return Evidence(table, np.array([self.totals[name] for name in total_names(study)], dtype=float))

    @staticmethod
    def from_grid(study: Study, evidence: Evidence) -> "Sums":
        fit, probes, replicates = np.split(basis_for(study).from_grid(evidence.table), [1, -REPLICATES], axis=1)
        totals = dict(zip(total_names(study), evidence.totals.tolist(), strict=True))
        return Sums(fit[:, 0], (probes + probes.T) / 2 if probes.size else None, replicates, totals)


def table_shape(study: Study) -> tuple[int, int]:
    basis = basis_for(study)
    return basis.grid_size, 1 + basis.size * (study.model.aggregation == "weighted") + REPLICATES


def total_names(study: Study) -> tuple[str, ...]:
    return tuple(_TOTALS)


def check_deployable(study: Study) -> None:
    """Refuses a study that only a simulation, which sees every file, could complete."""
    if study.shares_clock and study.period is None:
        raise InputError(
            f"period: sites that share a clock must cut {study.time!r} into the same stretches; add its first and "
            "last value at the top of the study, as in period = [0, 35000] or period = [2021-01-01, 2024-01-01]"
        )


def disclosures(study: Study) -> list[str]:
    """What a release holds, in plain sentences."""
    points, functions = table_shape(study)
    sentences = [f"A table of {functions} functions, each evaluated at {points} public points."]
    if study.model.aggregation == "weighted":
        sentences += [
            "One function is this site's fitted curve, weighted by where the site has data.",
            f"{basis_for(study).size} functions (the probes) describe how the inputs are spread, singly and in pairs.",
        ]
    else:
        sentences.append("One function is this site's fitted curve, times its number of rows.")
    if study.shares_clock:
        sentences.append(
            f"{REPLICATES} functions are the residual scores of {REPLICATES} public stretches of time. The coordinator "
            "reads each stretch's score summed over sites; where only this site has data, that is this site's own."
        )
    else:
        sentences.append(f"{REPLICATES} functions (the replicates) are random mixtures of people's residual scores.")
    return [*sentences, f"Totals: {'; '.join(_TOTALS.values())}."]
