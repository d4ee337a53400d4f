"""Which contrasts to quote. The values are round and follow where the data lie, never where the curve is steep."""

from dataclasses import dataclass

import numpy as np

from fedrobust.coordinator.model import Model
from fedrobust.coordinator.questions import Interval
from fedrobust.coordinator.report.grid import Grid, Steps
from fedrobust.coordinator.report.scales import round_values

_WELL_SUPPORTED = 0.04  # of the density at the peak
_TAIL = 0.01
_MOST_VALUES = 7

Value = float | str


@dataclass(frozen=True)
class Comparisons:
    """Values of one input, each against the same one, with the rest of its term held."""

    input: str
    against: Value
    held: dict[str, Value]
    differences: dict[Value, Interval]
    headline: list[Value]  # the few for a sentence, the first being the one for a table

    @property
    def precision(self) -> float:
        """Sets the digits of all these differences: enough to show even the narrowest interval."""
        return 3 * min(interval.upper - interval.lower for interval in self.differences.values())

    @property
    def start(self) -> dict[str, Value]:
        return self.held | {self.input: self.against}


def compare(model: Model, grid: Grid) -> list[Comparisons]:
    typical: dict[str, Value] = {}
    steps = dict(grid.centre)
    for name, column in grid.columns.items():
        values = _quotable(grid, name, steps) or [grid.value(name, steps[name])]
        nearest = min(values, key=lambda value: abs(grid.nearest(name, value) - steps[name]))
        typical[name] = values[0] if column.levels else nearest
        steps[name] = grid.nearest(name, typical[name])

    found = []
    for name, against in typical.items():
        values = _quotable(grid, name, steps)
        others = [value for value in values if value != against]
        if others and not grid.curve.sparse[grid.section(steps)]:
            held = {other: value for other, value in typical.items() if other != name}
            differences = {value: model.contrast({name: value}, typical) for value in others}
            found.append(Comparisons(name, against, held, differences, _headline(others, against)))
    return found


def _quotable(grid: Grid, name: str, held: Steps) -> list[Value]:
    line, column = grid.section(held, name), grid.columns[name]
    enough = ~grid.curve.sparse[line]
    if column.levels:
        return [level for level, kept in zip(column.levels, enough, strict=True) if kept]
    density = grid.density[line]
    enough &= density >= _WELL_SUPPORTED * density.max()
    if not column.cyclic:  # support is smoothed, and so reaches beyond the last of the data
        enough &= np.minimum(density.cumsum(), density[::-1].cumsum()[::-1]) >= _TAIL * density.sum()
    covered, (low, high) = grid.line(name)[enough], column.ends
    if len(covered) < 2:
        return []
    values = round_values(covered[0], covered[-1], _MOST_VALUES)
    if column.cyclic and low in values:
        values = [value for value in values if value != high]  # the same point twice
    return [value for value in values if low <= value <= high and enough[grid.nearest(name, value)]]


def _headline(values: list[Value], against: Value) -> list[Value]:
    """The first levels, or the farthest number on each side."""
    if isinstance(against, str):
        return values[:3]
    numbers = [float(value) for value in values]
    ends = {max(*numbers, against), min(*numbers, against)} - {against}
    return [*sorted(ends, key=lambda end: (abs(end - against), end), reverse=True)]
