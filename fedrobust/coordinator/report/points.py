"""Levels as points with intervals, one under another, so that their names have room."""

from collections.abc import Sequence
from dataclasses import dataclass

from fedrobust.coordinator.report.frame import COLOURS, FEW_COLOUR, Frame, Key, shortened
from fedrobust.coordinator.report.render import render
from fedrobust.coordinator.report.scales import Scale

_ROW = 28
_LABEL_ROOM = 190


@dataclass(frozen=True)
class Point:
    label: str
    value: float
    intervals: Sequence[tuple[float, float]] = ()  # the outer first
    colour: str = COLOURS[0]
    few: bool = False
    note: str = ""  # at the right


def point_chart(
    points: Sequence[Point],
    x_range: tuple[float, float],
    *,
    x_label: str,
    title: str,
    interval_labels: Sequence[str],
    few_label: str,
    note_label: str,
) -> str:
    opacities = (0.25, 0.6)[-len(interval_labels) :]
    keys = [Key(label, COLOURS[0], opacity) for label, opacity in zip(interval_labels, opacities, strict=False)]
    keys += [Key(few_label, FEW_COLOUR, 1)] if any(point.few for point in points) else []
    labels, noted = [shortened(point.label, _LABEL_ROOM) for point in points], any(point.note for point in points)
    frame = Frame.around(title, x_label, "", labels, keys, tall=_ROW * len(points) + 20, beside=76 if noted else 24)
    x = Scale.around(x_range, frame.left, frame.right, margin=0.06)
    heights = [frame.top + 30 + _ROW * at for at in range(len(points))]
    return render(
        "points.svg",
        frame=frame,
        x_ticks=frame.fitting_ticks(x),
        y_ticks=list(zip(heights, labels, strict=True)),
        rows=[
            (point, y, x(point.value), [x(ends).clip(frame.left, frame.right) for ends in point.intervals])
            for point, y in zip(points, heights, strict=True)
        ],
        opacities=opacities,
        few_colour=FEW_COLOUR,
        note_label=note_label if noted else "",
    )
