"""H, the loss's curvature at a site's fit."""

from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.site.design import Design
from fedrobust.site.solver import Scaled

_EVEN_SHARE = 0.02  # of H takes ψ′ as even, so that every row leaves some information


@dataclass(frozen=True)
class Curvature:
    """Σ ψ′(r)φφᵀ. The mean of ψ′ will not do: where the noise is larger, ψ′ is smaller, and bands must be wider."""

    whole: Floats
    flatness: Floats  # each row's 1 − ψ′, as used
    scale: float  # restores the mean of ψ′

    @staticmethod
    def of(design: Design, gram: Floats, loss: Scaled, residual: Floats, score_sum: Floats) -> "Curvature":
        flatness = loss.flatness(residual)
        if not flatness.any():
            return Curvature(gram, flatness, 1.0)
        flat = design.gram(flatness)
        # Where only clipped rows bear on the curve, ψ′ is zero and a Newton step would fly past them. Any row that
        # an unpenalised step would overshoot therefore keeps its full weight.
        unpenalised = gram - (1 - _EVEN_SHARE) * flat + 1e-9 * len(residual) * np.eye(len(gram))
        step = design.times(np.linalg.solve(unpenalised, score_sum))
        overshot = np.abs(step, out=step) > loss.threshold
        overshot[overshot] = step[overshot] > np.abs(residual[overshot]) / 2
        if overshot.any():
            flat -= design.gram(flatness * overshot)
            flatness[overshot] = 0
        scale = loss.mean_slope(residual) / (1 - (1 - _EVEN_SHARE) * float(flatness.mean()))
        return Curvature(scale * (gram - (1 - _EVEN_SHARE) * flat), flatness, scale)

    def weighted(self, design: Design, weights: Floats) -> Floats:
        """With a weight for each row. `design` may put the rows elsewhere."""
        return self.scale * (design.gram(weights) - (1 - _EVEN_SHARE) * design.gram(weights * self.flatness))

    def part(self, design: Design, rows: slice) -> Floats:
        """The share of some of the rows."""
        own = design.part(rows)
        return self.scale * (own.gram() - (1 - _EVEN_SHARE) * own.gram(self.flatness[rows]))
