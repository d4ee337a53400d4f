"""Line charts, as compact SVG that stands alone or goes inside a page."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from fedrobust.coordinator.report.frame import COLOURS, FEW_COLOUR, Frame, Key
from fedrobust.coordinator.report.render import render
from fedrobust.coordinator.report.scales import Scale, exact
from fedrobust.public.arrays import Floats

_STRIP = 44  # the height of the strip that shows where the data lie


@dataclass(frozen=True)
class Band:
    label: str  # empty for no entry in the legend
    lower: ArrayLike
    upper: ArrayLike
    opacity: float = 0.2


@dataclass(frozen=True)
class Series:
    label: str
    x: ArrayLike
    y: ArrayLike  # NaN leaves a gap
    dashed: bool = False
    dots: bool = False
    colour: str | None = None  # the next of `COLOURS` unless given
    bands: Sequence[Band] = field(default_factory=tuple)


@dataclass(frozen=True)
class Mark:
    """A labelled vertical line."""

    label: str
    x: float


@dataclass(frozen=True)
class Support:
    """How much data lies near each x. It is drawn in a strip, and stretches with `few` are shaded."""

    label: str
    few_label: str
    x: Floats
    amount: Floats
    few: ArrayLike


def line_chart(
    series: Sequence[Series],
    *,
    x_label: str,
    y_label: str,
    title: str = "",
    log_x: bool = False,
    log_y: bool = False,
    marks: Sequence[Mark] = (),
    y_range: tuple[float, float] | None = None,
    support: Support | None = None,
) -> str:
    """The axes hold every series, band and mark, unless `y_range` cuts them off."""
    colours = [line.colour or COLOURS[at % len(COLOURS)] for at, line in enumerate(series)]
    keys = [Key(line.label, colour, dashed=line.dashed) for line, colour in zip(series, colours, strict=True)]
    for line, colour in zip(series, colours, strict=True):
        shades = 1 - np.cumprod([1 - band.opacity for band in line.bands])  # inner bands lie on outer ones
        keys += [Key(band.label, colour, round(shade, 2)) for band, shade in zip(line.bands, shades, strict=True)]
    if support and np.any(support.few):
        keys.append(Key(support.few_label, FEW_COLOUR, 1))

    parts = [part for line in series for part in (line.y, *(e for b in line.bands for e in (b.lower, b.upper)))]
    heights = _joined([y_range] if y_range else parts)
    ticks = Scale.around(heights, 0, 1, log=log_y, margin=0.05).ticks()
    frame = Frame.around(title, x_label, y_label, [label for _, label in ticks], keys, strip=_STRIP if support else 0)
    y = Scale.around(heights, frame.bottom, frame.top, log=log_y, margin=0.05)
    across = _joined([*(line.x for line in series), [mark.x for mark in marks]])
    spare = 0.04 if marks or any(line.dots for line in series) else 0
    x = Scale.around(across, frame.left, frame.right, log=log_x, margin=spare)
    lines = [
        {
            "colour": colour,
            "dashed": line.dashed,
            "path": _path(x(line.x), y(line.y)),
            "dots": _path(x(line.x), y(line.y), apart=True) if line.dots else "",
            "bands": [(_area(x(line.x), y(band.lower), y(band.upper)), band.opacity) for band in line.bands],
        }
        for line, colour in zip(series, colours, strict=True)
    ]
    return render(
        "lines.svg",
        frame=frame,
        x_ticks=frame.fitting_ticks(x),
        y_ticks=y.ticks(),
        lines=lines,
        marks=[(at, mark.label) for mark in marks if np.isfinite(at := float(x(mark.x)))],
        strip=support and _strip(support, x, frame),
        few_colour=FEW_COLOUR,
    )


def _strip(support: Support, x: Scale, frame: Frame) -> dict[str, object]:
    at, peak = x(support.x), float(support.amount.max())
    height = Scale(0, peak or 1, frame.axis, frame.axis - _STRIP + 20)(support.amount)
    edges = np.r_[at[0], (at[1:] + at[:-1]) / 2, at[-1]].round(1)
    ends = edges[np.flatnonzero(np.diff(np.r_[0, np.asarray(support.few, dtype=int), 0]))]
    return {
        "label": f"{support.label} (up to about {exact(peak)})" if peak else support.label,
        "path": _area(at, np.full(len(at), frame.axis), height),
        "few": [(start, round(end - start, 1)) for start, end in ends.reshape(-1, 2).tolist()],
    }


def _joined(parts: Sequence[ArrayLike]) -> Floats:
    return np.concatenate([np.empty(0), *(np.asarray(part, dtype=float).ravel() for part in parts)])


def _runs(*lines: Floats) -> list[list[Floats]]:
    """The stretches where every line can be drawn."""
    ends = np.flatnonzero(np.diff(np.r_[0, np.isfinite(lines).all(axis=0), 0]))
    return [[line[start:end] for line in lines] for start, end in ends.reshape(-1, 2)]


def _points(x: Floats, y: Floats) -> list[str]:
    return [f"{across:g},{down:g}" for across, down in zip(x.tolist(), y.tolist(), strict=True)]


def _path(x: Floats, y: Floats, *, apart: bool = False) -> str:
    """With round caps, "h0" shows a lone point as a dot."""
    return "".join(f"M{('h0M' if apart else ' ').join(_points(*run))}h0" for run in _runs(x, y))


def _area(x: Floats, lower: Floats, upper: Floats) -> str:
    outlines = (_points(at, low) + _points(at, high)[::-1] for at, low, high in _runs(x, lower, upper))
    return "".join(f"M{' '.join(outline)}Z" for outline in outlines)
