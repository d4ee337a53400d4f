"""A function of two numbers, as bands of colour."""

from collections import defaultdict

import numpy as np

from fedrobust.coordinator.report.frame import FEW_COLOUR, Frame, Key, text_width
from fedrobust.coordinator.report.render import render
from fedrobust.coordinator.report.scales import Scale, exact, round_step
from fedrobust.public.arrays import Flags, Floats, Ints

_CELLS = 120  # along each side; finer than any grid, so that the bands' edges are smooth
_MOST_SHADES = 12
_RAMP = np.array([(253, 240, 160), (130, 205, 120), (35, 155, 145), (50, 95, 150), (55, 20, 95)])  # darkens steadily


def shade_edges(values: Floats) -> Floats:
    """Round boundaries between shades, to share among the maps of one surface."""
    span = Scale.around(values, 0, 1)
    step = round_step((span.high - span.low) / _MOST_SHADES)
    return step * np.arange(np.floor(span.low / step), np.ceil(span.high / step) + 1)


def heat_map(
    x: Floats, y: Floats, values: Floats, few: Flags, edges: Floats, *, x_label: str, y_label: str, title: str, key: str
) -> str:
    """`values` has a line per `x`. Cells with `few` are masked, and `key` says why."""
    labels = [exact(edge) for edge in edges]
    keys = [Key(key, FEW_COLOUR, 1)] if few.any() else []
    y_labels = [label for _, label in Scale(y[0], y[-1], 0, 1).ticks()]
    frame = Frame.around(title, x_label, y_label, y_labels, keys, tall=260, beside=48 + max(map(text_width, labels)))

    across, up = _between(len(x)), _between(len(y))
    shades = edges[1:-1].searchsorted(across @ values @ up.T)
    shades[across @ few @ up.T > 0.5] = -1
    colours = [_colour(share) for share in np.linspace(0, 1, len(edges) - 1)]
    heights = np.linspace(frame.bottom, frame.top, len(edges)).round(1).tolist()
    return render(
        "heatmap.svg",
        frame=frame,
        x_ticks=frame.fitting_ticks(Scale(x[0], x[-1], frame.left, frame.right)),
        y_ticks=Scale(y[0], y[-1], frame.bottom, frame.top).ticks(),
        cells=_CELLS,
        areas=[(FEW_COLOUR if shade < 0 else colours[shade], path) for shade, path in _paths(shades).items()],
        colours=colours,
        edges=list(zip(heights, labels, strict=True)),
    )


def _between(count: int) -> Floats:
    """Weights that interpolate from `count` grid points to the cells' centres."""
    centres = (np.arange(_CELLS) + 0.5) / _CELLS * (count - 1)
    return (1 - np.abs(centres[:, None] - np.arange(count))).clip(0)


def _colour(share: float) -> str:
    return "#" + "".join(f"{round(np.interp(share, np.linspace(0, 1, len(_RAMP)), part)):02x}" for part in _RAMP.T)


def _paths(shades: Ints) -> dict[int, str]:
    """For each shade, one stroke per run of cells."""
    paths: dict[int, str] = defaultdict(str)
    for down, line in enumerate(shades.T[::-1]):
        starts = np.flatnonzero(np.diff(line, prepend=-2)).tolist()
        for start, end in zip(starts, [*starts[1:], _CELLS], strict=True):
            paths[int(line[start])] += f"M{start},{down}H{end}"
    return paths
