"""Axes: from values to positions on a drawing, with round ticks."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fedrobust.public.arrays import Floats

_FAR = 9999  # positions beyond a drawing are cut off here, to keep its text short


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float  # the position of `low`
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: ArrayLike, start: float, end: float, *, log: bool = False, margin: float = 0) -> Self:
        """The scale that holds all drawable `values`, with a `margin` of that share on both sides."""
        drawn = _straightened(values, log)
        drawn = drawn[np.isfinite(drawn)]
        low, high = (float(drawn.min()), float(drawn.max())) if drawn.size else (0.0, 1.0)
        size = max(abs(low), abs(high))
        spare = margin * (high - low) if high - low > 1e-12 * size else size / 20 or 1
        low, high = low - spare, high + spare
        return cls(10**low, 10**high, start, end, log) if log else cls(low, high, start, end)

    def __call__(self, values: ArrayLike) -> Floats:
        """Positions, or NaN for what cannot be drawn."""
        low, high = _straightened([self.low, self.high], self.log)
        share = (_straightened(values, self.log) - low) / (high - low)
        return (self.start + share * (self.end - self.start)).clip(-_FAR, _FAR).round(1)

    def ticks(self, most: int = 7) -> list[tuple[float, str]]:
        """Positions and labels."""
        values = self._decades(most) if self.log else []
        if len(values) < 2:
            values = round_values(self.low, self.high, most)
        return [(float(self(value)), exact(value)) for value in values]

    def _decades(self, most: int) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            candidates = (digit * 10.0**power for power in powers for digit in digits)
            values = [value for value in candidates if self.low * 0.999 <= value <= self.high * 1.001]
            if len(values) <= most:
                break
        return values[:: math.ceil(len(values) / most) or 1]


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least * (1 - 1e-9))


def round_values(low: float, high: float, most: int) -> list[float]:
    """Evenly spaced round numbers from `low` to `high`, about `most` of them or fewer."""
    step = round_step((high - low) / most)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [float(f"{count * step:.15g}") for count in counts]


def exact(value: float) -> str:
    """A number that is round already, with a real minus sign."""
    return format(value + 0.0, ",.12g" if abs(value) >= 10_000 else ".12g").replace("-", "−")


def _straightened(values: ArrayLike, log: bool) -> Floats:
    numbers = np.asarray(values, dtype=float)
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    return np.log10(np.where(numbers > 0, numbers, np.nan)) if log else numbers
