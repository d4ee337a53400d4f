"""Each term on an even grid, with its bands and how much data stands behind it."""

from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Flags, Floats
from fedrobust.public.blur import WIDEST_SHIFT
from fedrobust.public.terms import TermBasis

FEW_PEOPLE = 5
_STEPS_BY_INPUTS = {1: 101, 2: 31, 3: 11, 4: 5}
_WINDOW = 0.056  # the narrowest window's length scale; it then holds about a tenth of an input's range


@dataclass(frozen=True)
class Curve:
    """The outcome as one term varies, the other terms at their average. All arrays have one entry per grid point."""

    term: str
    inputs: dict[str, Floats]  # in the study's units; a level is its position in `levels`
    shape: tuple[int, ...]  # reshaping to it gives one axis per input
    fit: Floats
    lower: Floats  # 95%, pointwise
    upper: Floats
    simultaneous_lower: Floats  # 95% for the whole curve at once
    simultaneous_upper: Floats
    support: Floats | None  # about how many people's worth of data lie near, 0 if few; unknown for a mean of curves

    @property
    def sparse(self) -> Flags:
        return np.zeros(len(self.fit), dtype=bool) if self.support is None else self.support < FEW_PEOPLE


def grid_lines(term: TermBasis) -> list[Floats]:
    """The scaled values that each input of a term takes on its grid."""
    steps = _STEPS_BY_INPUTS.get(sum(column.levels is None for column in term.columns), 3)
    return [np.linspace(0, 1, len(column.levels or ()) or steps) for column in term.columns]


def grid_points(term: TermBasis) -> Floats:
    return np.array([axis.ravel() for axis in np.meshgrid(*grid_lines(term), indexing="ij")])


def support(term: TermBasis, information: Floats, people: float, blur: float = 0.0) -> Floats:
    """People's worth of rows in a window about each grid point. Rounded, and zero if few, so that it shows no one."""
    windows = np.ones((len(term.factors), 1))
    scales = dict(zip(term.smooth, term.finest, strict=True))
    for i, (axis, column, line) in enumerate(zip(term.axes, term.columns, grid_lines(term), strict=True)):
        gap = np.abs(np.linspace(0, 1, axis.table.shape[1])[:, None] - line)
        gap = np.minimum(gap, 1 - gap) if column.cyclic else gap
        bumps = np.exp(-((gap / max(_WINDOW, 0.6 * scales.get(i, 0))) ** 2) / 2)
        window = np.ones_like(gap) if column.linear else gap < 1e-9 if column.levels else bumps
        windows = (windows[:, :, None] * (axis.table @ window / len(gap))[term.factors[:, i], None]).reshape(
            len(windows), -1
        )
    own = np.r_[0, term.features]
    near = people * np.einsum("ij,ij->j", windows, information[np.ix_(own, own)] @ windows) / information[0, 0]
    if blur:
        near = _without_spill(term, near, blur)
    step = np.maximum(10 ** (np.floor(np.log10(near.clip(1))) - 1), 1)
    return np.where(near < FEW_PEOPLE, 0, np.round(near / step) * step)


def _without_spill(term: TermBasis, near: Floats, blur: float) -> Floats:
    """Zero on the last slope before the data end, since the sites' shifts may have carried all that lies there."""
    lines = grid_lines(term)
    near = near.clip(1e-9).reshape([len(line) for line in lines])
    spill = np.zeros(near.shape, dtype=bool)
    for i in term.smooth:
        line, places = lines[i], np.arange(len(lines[i]))
        spread = np.sqrt(np.cov(line, aweights=near.swapaxes(0, i).reshape(len(line), -1).sum(axis=1), ddof=0))
        reach = round(min(blur * float(spread), WIDEST_SHIFT) / line[1])
        sides = [near.take(places + shift, i, mode="clip") for shift in (-reach, reach)]
        spill |= (np.minimum(*sides) < FEW_PEOPLE) & (near < np.maximum(*sides))
    return np.where(spill, 0, near).ravel()
