"""Shifting each person's inputs at random."""

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.blur import WIDEST_SHIFT
from fedrobust.site.blocks import Arranged

_FEW_VALUES, _BLOCKS_PER_VALUE = 6, 2.5


def blurred(basis: Basis, rows: Arranged, blur: float, rng: np.random.Generator) -> Floats:
    """The scaled inputs, with one shift for all of a block's rows, since separate shifts would average out."""
    # An input with a few common values tells no more than levels do, and shifts would invent data between them.
    few, unit = min(_FEW_VALUES, len(rows.run_starts) / _BLOCKS_PER_VALUE), rows.unit.copy()
    smooth = [i for i, column in enumerate(basis.columns) if column.smooth and len(np.unique(unit[i])) > few]
    if not smooth:
        return unit
    # Shifts are correlated as the inputs are, so that inputs which move together still do.
    covariance = blur**2 * np.atleast_2d(np.cov(unit[smooth], bias=True))
    values, vectors = np.linalg.eigh(covariance)
    shifts = (vectors * np.sqrt(values.clip(0))) @ vectors.T @ rng.standard_normal((len(smooth), len(rows.run_starts)))
    shifts /= np.maximum(np.sqrt(np.diag(covariance)) / WIDEST_SHIFT, 1)[:, None]
    for i, shift in zip(smooth, shifts, strict=True):
        moved = unit[i] + shift.repeat(rows.run_sizes)
        unit[i] = moved % 1 if basis.columns[i].cyclic else 1 - np.abs(1 - moved % 2)
    return unit
