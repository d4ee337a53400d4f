"""Finding one's way on a term's grid: where the data are, and the lines and slices through it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedrobust.coordinator.curves import Curve
from fedrobust.public.arrays import Flags, Floats, Ints
from fedrobust.public.columns import Column
from fedrobust.public.study import Study

Steps = Mapping[str, int]  # a position along each of some inputs


@dataclass(frozen=True)
class Grid:
    curve: Curve
    columns: dict[str, Column]

    @classmethod
    def of(cls, study: Study, curve: Curve) -> Self:
        return cls(curve, {name: study.columns[name] for name in curve.inputs})

    @property
    def numeric(self) -> list[str]:
        return [name for name, column in self.columns.items() if not column.levels]

    @property
    def locates_data(self) -> bool:
        """A mean of curves has no support, and along a linear input it is the same everywhere."""
        return self.curve.support is not None and not any(column.linear for column in self.columns.values())

    @property
    def supported(self) -> Flags:
        """The points with enough people, or all points if there are none such."""
        return ~self.curve.sparse | self.curve.sparse.all()

    @cached_property
    def density(self) -> Floats:
        """How much data lies at each point, up to a factor. Where that is not known, a narrow band stands for it."""
        if self.locates_data and self.curve.support is not None and self.curve.support.any():
            return self.curve.support
        width = self.curve.upper - self.curve.lower
        return self.supported * (width.min() / width) ** 2

    @cached_property
    def centre(self) -> dict[str, int]:
        """A typical point: of the well-populated ones, the nearest to the data's mean."""
        steps = np.indices(self.curve.shape).reshape(len(self.columns), -1)
        places = steps / np.array(self.curve.shape)[:, None]
        gaps = np.linalg.norm(places - np.average(places, axis=1, weights=self.density, keepdims=True), axis=0)
        best = np.where(self.density >= self.density.max() / 2, gaps, np.inf).argmin()
        return dict(zip(self.columns, steps[:, best].tolist(), strict=True))

    def section(self, held: Steps, *along: str) -> Ints:
        """Positions in the curve's arrays, with an axis for each input `along`, and the others `held`."""
        positions = np.arange(len(self.curve.fit)).reshape(self.curve.shape)
        return positions[tuple(slice(None) if name in along else held[name] for name in self.columns)]

    def line(self, name: str) -> Floats:
        return self.curve.inputs[name][self.section(self.centre, name)]

    def value(self, name: str, step: int) -> float | str:
        """A level, or a number without the digits that are finer than the grid."""
        if levels := self.columns[name].levels:
            return levels[step]
        line = self.line(name)
        return round(float(line[step]), 1 - int(np.floor(np.log10(line[1] - line[0]))))

    def nearest(self, name: str, value: float | str) -> int:
        if levels := self.columns[name].levels:
            return levels.index(str(value))
        return int(np.abs(self.line(name) - float(value)).argmin())

    def spread(self, name: str, shares: list[float]) -> list[int]:
        """The distinct steps of an input that have these shares of the data below them."""
        others = tuple(at for at, other in enumerate(self.columns) if other != name)
        below = np.cumsum(self.density.reshape(self.curve.shape).sum(axis=others))
        return np.unique(below.searchsorted(below[-1] * np.array(shares))).tolist()
