"""What all charts share: the title, the axes' labels, the legend and the room that they leave."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fedrobust.coordinator.report.scales import Scale
from fedrobust.public.text import printable

# Okabe and Ito's colours, which people with colour blindness can tell apart, and a grey in place of their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")
FEW_COLOUR = "#dedede"
WIDTH = 500
_LINE = 19


@dataclass(frozen=True)
class Key:
    """An entry of the legend: a line, or a patch if it has an opacity."""

    label: str
    colour: str
    opacity: float | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Frame:
    title: str
    description: str
    x_label: str
    y_label: str
    left: int
    right: int
    top: int
    bottom: int
    axis: int  # where the x axis runs: at the bottom, or under a strip
    height: int
    legend: list[tuple[int, int, Key]]
    width: int = WIDTH

    @classmethod
    def around(
        cls,
        title: str,
        x_label: str,
        y_label: str,
        y_ticks: Sequence[str],
        keys: Sequence[Key],
        *,
        tall: int = 230,
        strip: int = 0,
        beside: int = 18,
    ) -> Self:
        """A plot that is `tall`, with a `strip` under it and room `beside` it on the right."""
        left = (34 if y_label else 14) + max(map(text_width, y_ticks), default=0)
        top = 32 if title else 12
        axis = top + tall + strip
        legend, across, down = [], WIDTH, axis + 44
        for key in (key for key in keys if key.label):
            label = shortened(key.label, WIDTH - 50)
            if across + 26 + text_width(label) > WIDTH:
                across, down = 12, down + _LINE
            legend.append((across, down, Key(label, key.colour, key.opacity, key.dashed)))
            across += 38 + text_width(label)
        description = ". ".join(filter(None, [title, " against ".join(filter(None, [y_label, x_label]))]))
        labels = shortened(x_label, WIDTH - left - beside), shortened(y_label, tall + 2 * top)
        heading = shortened(title, WIDTH - 40)
        return cls(heading, description, *labels, left, WIDTH - beside, top, top + tall, axis, down + 8, legend)

    def fitting_ticks(self, x: Scale) -> list[tuple[float, str]]:
        """As many ticks along the bottom as have room for their labels."""
        widest = max((text_width(label) for _, label in x.ticks()), default=0)
        return x.ticks(max(min((self.right - self.left) // (widest + 16), 8), 3))


def text_width(text: str) -> int:
    return round(sum(map(_letter_width, text)))


def _letter_width(char: str) -> float:
    """Roughly, since the reader's font is not known."""
    if unicodedata.east_asian_width(char) in "WF" or char in "MW@…":
        return 14
    return 10.5 if char.isupper() or char in "mw%" else 7.8 if char.isdigit() else 7


def shortened(text: str, room: int) -> str:
    """SVG does not wrap. The middle goes, since ends tell labels apart and carry the unit."""
    text = printable(text)
    if text_width(text) <= room:
        return text
    half = max(len(text) * room // text_width(text) // 2 - 1, 1)
    return f"{text[:half]}…{text[-half:]}"
