"""Which pictures show a term, whatever its mix of numbers and levels."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fedrobust.coordinator.curves import Curve
from fedrobust.coordinator.report import wording
from fedrobust.coordinator.report.charts import Band, Series, Support, line_chart
from fedrobust.coordinator.report.frame import COLOURS
from fedrobust.coordinator.report.grid import Steps
from fedrobust.coordinator.report.heatmap import heat_map, shade_edges
from fedrobust.coordinator.report.points import Point, point_chart
from fedrobust.coordinator.report.results import TRUTH, Results, TermResults
from fedrobust.coordinator.report.scales import exact
from fedrobust.public.arrays import Floats, Ints

_MOST_PANELS = 12
_POINTS_PER_CHART = 24
_SITES_PER_CHART = 5
_BANDS = ("95% for the whole curve", "95% at each point")
_INTERVALS = ("95% for all levels at once", "95% for each level")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Figure:
    file: str
    svg: str
    caption: str


def figures(results: Results, position: int) -> list[Figure]:
    """File names are safe on any system, and distinct whatever the term is called."""
    term = results.terms[position]
    stem = "-".join([f"{position + 1:02}", *re.findall(r"[a-z0-9]+", term.name.lower()[:40])])
    drawn = enumerate(_Illustrator(results, term).drawings(), start=1)
    return [Figure(f"{stem}{f'-{at}' if at > 1 else ''}.svg", svg, caption) for at, (svg, caption) in drawn]


class _Illustrator:
    def __init__(self, results: Results, term: TermResults) -> None:
        self.results, self.term, self.grid, self.curve = results, term, term.grid, term.curve
        self.study = results.model.study
        self.outcome = wording.axis_label(self.study, self.study.outcome)
        self.few = f"few {wording.subjects(self.study)}"
        self.worth = "people's worth of data" if self.study.person else "independent rows' worth of data"
        start = term.comparisons[0].start if term.comparisons else {}  # so that cuts show what the tables quote
        self.centre = self.grid.centre | {name: self.grid.nearest(name, value) for name, value in start.items()}

    def drawings(self) -> Iterator[tuple[str, str]]:
        """Each picture, with its caption."""
        numeric = self.grid.numeric
        if not numeric:
            yield from self._levels()
            return
        if len(numeric) == 1:
            yield from self._curves(*numeric)
        else:
            yield from self._surfaces(*numeric[:2])
            for name in numeric:
                limits = self._limits(self.grid.section(self.centre, name))
                yield self._curve(name, self.centre, limits), f"A cut along {name}, through typical values."
        yield from self._sites(numeric[0])

    def _curves(self, name: str) -> Iterator[tuple[str, str]]:
        panels, remark = self._panels(name)
        lines = [self.grid.section(held, name) for held in panels]
        limits = self._limits(np.concatenate(lines))
        if 1 < len(panels) <= len(COLOURS):
            fit, x = np.where(self.grid.supported, self.curve.fit, np.nan), self.grid.line(name)
            series = [Series(self._held(held), x, fit[line]) for held, line in zip(panels, lines, strict=True)]
            x_label = wording.axis_label(self.study, name)
            chart = line_chart(series, x_label=x_label, y_label=self.outcome, y_range=limits)
            yield chart, "The levels side by side, where there are enough data."
        for held in panels:
            place = f" for {self._held(held)}" if held else ""
            yield self._curve(name, held, limits), f"{self.study.outcome} by {name}{place}.{remark}"

    def _curve(self, name: str, held: Steps, limits: tuple[float, float]) -> str:
        curve, line, x = self.curve, self.grid.section(held, name), self.grid.line(name)
        bands = [Band(label, *ends) for label, ends in zip(_BANDS, self._bands(curve, line), strict=False)]
        series = [Series(self.results.fit_label, x, curve.fit[line], bands=bands)]
        for label, values in self.term.references.items():
            series.append(Series(label, x, values[line], dashed=label == TRUTH, colour=self._reference_colour(label)))
        return line_chart(
            series,
            x_label=wording.axis_label(self.study, name),
            y_label=self.outcome,
            title=self._held(held, name),
            y_range=limits,
            support=self._support(name, line),
        )

    def _surfaces(self, across: str, up: str) -> Iterator[tuple[str, str]]:
        panels, remark = self._panels(across, up)
        shown = np.flatnonzero(self.grid.supported)
        edges = shade_edges(self.curve.fit[shown] if self.results.inference else np.array(self._limits(shown)))
        for held in panels:
            cells, place = self.grid.section(held, across, up), f" for {self._held(held)}" if held else ""
            chart = heat_map(
                self.grid.line(across),
                self.grid.line(up),
                self.curve.fit[cells],
                self.curve.sparse[cells],
                edges,
                x_label=wording.axis_label(self.study, across),
                y_label=wording.axis_label(self.study, up),
                title=self.outcome + place,
                key=f"{self.few}: not shown",
            )
            yield chart, f"{self.study.outcome} by {across} and {up}{place}; darker is higher.{remark}"

    def _sites(self, name: str) -> Iterator[tuple[str, str]]:
        line, x = self.grid.section(self.centre, name), self.grid.line(name)
        for group in _in_groups([*self.term.site_curves.items()], _SITES_PER_CHART):
            series = [Series("all sites", x, self.curve.fit[line], dashed=True, colour="#000")]
            shown = [*self._limits(line)]
            for (site, own), colour in zip(group, COLOURS, strict=False):
                bands = [Band("", *ends, opacity=0.12) for ends in self._bands(own, line)[1:]]
                series.append(Series(site, x, own.fit[line], colour=colour, bands=bands))
                width = (own.upper - own.lower)[line]
                shown += own.fit[line][width <= 3 * width.min()].tolist()
            chart = line_chart(
                series,
                x_label=wording.axis_label(self.study, name),
                y_label=self.outcome,
                title=self._held(self.centre, name),
                y_range=(min(shown), max(shown)),
                support=self._support(name, line),
            )
            yield chart, "Each site's own curve. Where its pointwise band is wide, the site has little data."

    def _levels(self) -> Iterator[tuple[str, str]]:
        curve, everywhere = self.curve, np.arange(len(self.curve.fit))
        names = [
            ", ".join(levels) for levels in itertools.product(*(c.levels or () for c in self.grid.columns.values()))
        ]
        points, own_points = [], []
        for at, name in enumerate(names):
            note = "" if curve.support is None else "few" if curve.sparse[at] else exact(curve.support[at])
            points.append(Point(name, curve.fit[at], self._ends(curve, at), few=curve.sparse[at], note=note))
            for label, values in self.term.references.items():
                points.append(Point(f"{name}: {label}", values[at], colour=self._reference_colour(label)))
            for (site, own), colour in zip(self.term.site_curves.items(), itertools.cycle(COLOURS)):
                own_points.append(Point(f"{name}: {site}", own.fit[at], self._ends(own, at), colour))
        inputs, limits = wording.listed([*curve.inputs]), self._limits(everywhere)
        for rows, caption in (
            (points, f"{self.study.outcome} by {inputs}."),
            (own_points, "Each site's own estimate."),
        ):
            shown = [*limits, *(point.value for point in rows if not point.few)]
            for group in _in_groups(rows, _POINTS_PER_CHART)[:_MOST_PANELS]:
                chart = point_chart(
                    group,
                    (min(shown), max(shown)),
                    x_label=self.outcome,
                    title=inputs,
                    interval_labels=_INTERVALS if self.results.inference else (),
                    few_label=self.few,
                    note_label=self.worth,
                )
                yield chart, caption + _omitted(_MOST_PANELS * _POINTS_PER_CHART, len(rows), "first", "points")

    def _panels(self, *along: str) -> tuple[list[Steps], str]:
        """Where to hold the inputs that are not drawn, and a remark if some of those places had to go."""
        choices = {
            name: range(len(column.levels)) if column.levels else self.grid.spread(name, [0.15, 0.5, 0.85])
            for name, column in self.grid.columns.items()
            if name not in along
        }
        panels: list[Steps] = [dict(zip(choices, steps, strict=True)) for steps in itertools.product(*choices.values())]
        data = np.array([self.grid.density[self.grid.section(held, *along)].sum() for held in panels])
        kept = np.sort(np.argsort(-data, kind="stable")[:_MOST_PANELS])
        return [panels[at] for at in kept], _omitted(_MOST_PANELS, len(panels), "best supported", "slices")

    def _limits(self, positions: Ints) -> tuple[float, float]:
        """An outcome axis for the supported part. Bands that would flatten the curve run off it."""
        kept = positions[self.grid.supported[positions]] if self.grid.supported[positions].any() else positions
        fit = self.curve.fit[kept]
        shown = [fit, *(values[kept] for values in self.term.references.values())]
        low, high = self.curve.simultaneous_lower[kept], self.curve.simultaneous_upper[kept]
        reach = max(np.ptp(fit) / 2, float(np.median(high - low)))
        if not self.results.inference:  # a flat curve must look flat
            reach = self.results.model.basis.outcome_width / 20
            low, high = fit - reach, fit + reach
        shown += [low.clip(fit.min() - reach), high.clip(max=fit.max() + reach)]
        return float(np.min(shown)), float(np.max(shown))

    def _bands(self, curve: Curve, positions: Ints) -> list[tuple[Floats, Floats]]:
        """The outer, then the inner."""
        bands = (curve.simultaneous_lower, curve.simultaneous_upper), (curve.lower, curve.upper)
        return [(lower[positions], upper[positions]) for lower, upper in bands if self.results.inference]

    def _ends(self, curve: Curve, at: int) -> list[tuple[float, float]]:
        return [(lower[0], upper[0]) for lower, upper in self._bands(curve, np.array([at]))]

    def _support(self, name: str, line: Ints) -> Support | None:
        if self.curve.support is None or self.grid.columns[name].linear:
            return None
        label = f"{self.worth} nearby"
        return Support(label, self.few, self.grid.line(name), self.curve.support[line], self.curve.sparse[line])

    def _held(self, held: Steps, along: str | None = None) -> str:
        values = {name: self.grid.value(name, step) for name, step in held.items() if name != along}
        return wording.settings(self.study, values)

    def _reference_colour(self, label: str) -> str:
        others = [other for other in self.term.references if other != TRUTH]
        return "#000" if label == TRUTH else COLOURS[1 + others.index(label) % (len(COLOURS) - 1)]


def _in_groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _omitted(most: int, count: int, which: str, what: str) -> str:
    return f" Only the {most} {which} of {count:,} {what} are drawn; the CSV has all." if count > most else ""
