"""How much a site's equations count beside the others'."""

from fedrobust.site.fit import LocalFit

_LEAST_VARIANCE = (1 / 200) ** 2  # no site counts as more precise than this, in shares of the outcome's range
_FEW_ROWS = 20


def precision(fit: LocalFit, mean_square: float, blocks: float) -> float:
    """Mean ψ′ over mean ψ², guarded, and scaled to at most 1."""
    variance = mean_square / fit.slope * (1 + 8 / blocks)  # a few blocks may look precise by luck
    # So may a curve through a few rows; the outcome's own spread owes nothing to it.
    trust = 1 / (1 + (_FEW_ROWS / len(fit.solution.residual)) ** 2)
    variance = max(variance, variance**trust * fit.spread ** (2 - 2 * trust))
    stuck = max(0.0, fit.tied - 0.25) / 3  # ties look like precision, but are more often a stuck sensor
    return _LEAST_VARIANCE / (_LEAST_VARIANCE + variance + stuck**2)
