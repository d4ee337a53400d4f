"""Tests about a term, about the whole curve, and of whether sites agree.

A test never uses the smoothing that was tuned for the term under test: that choice saw the outcome, and would make
chance bumps look significant. It looks at a few fixed resolutions and combines them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedrobust.coordinator import tails
from fedrobust.coordinator.equations import Equations, Smoother
from fedrobust.coordinator.stored import Stored
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.evidence import COMPARISON_SCALE, Sums
from fedrobust.public.terms import TermBasis, square_root

_MOST_BENDS = 48
_STRETCH = 2.0


@dataclass(frozen=True)
class Contrasts:
    """Unsmoothed estimates of a few linear functions of the coefficients: first the straight ones, then bends."""

    functions: Stored  # a line per contrast, a column per coefficient
    estimates: Stored
    covariance: Stored
    strengths: Stored  # for each bend, how much of it a smooth curve tends to have; falling

    def fits(self, size: int) -> bool:
        count = len(self.estimates)
        sizes = self.functions.size == count * size and self.covariance.size == count**2
        return sizes and self.estimates.ndim == self.strengths.ndim == 1 and len(self.strengths) <= count

    def p_value(self, freedom: float, null: Floats | None = None, bends_only: bool = False) -> float | None:
        """Of the hypothesis that the coefficients are `null`, or zero. None where the data cannot speak to it."""
        straight = len(self.estimates) - len(self.strengths)
        if not len(self.strengths if bends_only else self.estimates):
            return None
        gaps = self.estimates if null is None else self.estimates - self.functions @ null
        weightings = [np.zeros(len(self.strengths))] if straight and not bends_only else []
        if len(self.strengths):
            counts = dict.fromkeys(min(k, len(self.strengths) - 1) for k in (1 + straight // 2, 3 + 2 * straight))
            weightings += [self.strengths / (self.strengths + self.strengths[k]) for k in counts]
        p_values = []
        for bends in weightings:
            scale = np.sqrt(np.concatenate([np.full(straight, not bends_only), bends]))
            variances = np.linalg.eigvalsh(self.covariance * scale * scale[:, None])
            p_values.append(tails.quadratic_tail(np.sum((scale * gaps) ** 2), variances, freedom))
        return p_values[0] if len(p_values) == 1 else tails.combined(p_values)


def contrasts(basis: Basis, equations: Equations, term: TermBasis | None, nuisance: Sequence[Floats] = ()) -> Contrasts:
    """Contrasts of the whole curve, or of one term given the others, whose priors have the roots `nuisance`."""
    terms, own = [term] if term else basis.terms, np.zeros(basis.size, dtype=bool)
    own[term.features if term else slice(None)] = True
    identity, information = np.eye(basis.size), equations.information
    others = Smoother(equations, identity[:, basis.straight & ~own], nuisance)

    def informed(directions: Floats, floor: float) -> tuple[Floats, Floats]:
        """Combinations with unit information once the others are allowed for, the best informed first."""
        left = others.leftover(directions)
        values, vectors = np.linalg.eigh(left.T @ information @ directions)
        left = left @ vectors
        seen = np.minimum(values, np.einsum("ij,ij->j", left, information @ left))  # in the data, not in a penalty
        keep = np.flatnonzero(seen > floor * information[0, 0])[::-1]
        return values[keep], left[:, keep] / np.sqrt(values[keep])

    lines = informed(identity[:, basis.straight & own], 1e-6)[1]
    others = Smoother(equations, identity[:, basis.straight], nuisance)
    roots = [basis.embed(part, part.curve_root(basis.lengths(part, _STRETCH))) for part in terms]
    strengths, bends = informed(np.hstack([root / (np.linalg.norm(root) or 1) for root in roots]), 1e-9)
    most = min(_MOST_BENDS, 8 + 4 * lines.shape[1])
    directions = np.hstack([lines, bends[:, :most]]).T
    noise = directions @ equations.noise
    return Contrasts(directions @ information * own, directions @ equations.fit, noise @ noise.T, strengths[:most])


def agreement(basis: Basis, sums: Sums, coefficients: Floats) -> float | None:
    """The p-value for "all sites share one curve", or None where there is nothing to compare."""
    totals = sums.totals
    if totals.get("compared_sites", 0) < 1.5:
        return None
    quadratic = sums.parts["comparison"][basis.coarse] / COMPARISON_SCALE
    target, precision, pooled = quadratic[:, 0], quadratic[:, 1:], coefficients[basis.coarse]
    misfit = totals["compared_square"] / COMPARISON_SCALE - pooled @ (2 * target - precision @ pooled)
    # What sites tested is fitted afresh under W. The rest is not: left free, it could explain away a site.
    contrasts = round(totals["compared_contrasts"])
    tested = -(-contrasts // round(totals["compared_sites"]))
    root = square_root(precision[:tested, :tested], cutoff=1e-10)
    misfit -= np.sum(np.linalg.lstsq(root, (target - precision @ pooled)[:tested])[0] ** 2)
    above = contrasts - root.shape[1]
    if above < 1:
        return None
    # The F distribution with the statistic's mean and variance.
    excess = max(totals["compared_variance"] / (2 * contrasts) - 1, 1e-6)
    below = 4 + (above + 2) / excess
    return tails.ratio_tail(misfit / above * below / (below - 2), above, below)
