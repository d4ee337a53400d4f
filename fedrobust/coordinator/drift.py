"""Keeping only the bends that hold from one era to another.

A level that drifts leaves bends in any input that moves as slowly, and Cp takes them for signal: sites that cover
different years each fit their own. Such bends do not forecast the next era, and real ones do.
"""

from dataclasses import replace

import numpy as np

from fedrobust.coordinator.equations import Equations, Smoother
from fedrobust.coordinator.tune import Choice
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis

_FEWEST_ERAS = 3
_LARGE_GAIN = 0.25  # of the noise variance
_STANDARD_ERRORS = 2


def without_drift(basis: Basis, equations: Equations, choices: list[Choice]) -> list[Choice]:
    """Straightens each term whose bends do not clearly help to forecast each era from those before it."""
    if len(equations.eras) < _FEWEST_ERAS:
        return choices
    informations, fits = (np.array(part) for part in zip(*equations.eras, strict=True))
    first = len(fits) // 4 or 1
    pasts = [equations] + [
        replace(equations, information=informations[:k].sum(axis=0), fit=fits[:k].sum(axis=0))
        for k in range(first, len(fits))
    ]
    judges, targets = np.array([equations.information, *informations[first:]]), np.array([equations.fit, *fits[first:]])

    def risks(trial: list[Choice]) -> Floats:
        """Squared error, less a constant: of the fit to all eras, and then of each forecast."""
        betas = np.array([Smoother(past, basis.free, [choice.root for choice in trial])(past.fit) for past in pasts])
        return np.einsum("ki,ki->k", betas, np.einsum("kij,kj->ki", judges, betas) - 2 * targets)

    current = risks(choices)
    for i in (i for i, choice in enumerate(choices) if choice.root.size):
        trial = [*choices[:i], replace(choices[i], root=choices[i].root[:, :0]), *choices[i + 1 :]]
        straight = risks(trial)
        whole, gains = straight[0] - current[0], (straight - current)[1:]
        # No era can forecast a season that it has not met, so a bend that explains this much stays regardless.
        large = whole > _LARGE_GAIN * equations.row_ratio * equations.rows
        if not large and gains.mean() <= _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)):
            # The bands keep the wider prior, so they still hold the bends that were taken out.
            trial[i] = replace(trial[i], straightened=bool(whole > 2 * choices[i].noise_ratio))
            choices, current = trial, straight
    return choices
