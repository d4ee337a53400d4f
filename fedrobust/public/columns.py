"""What a study says about one column."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from fedrobust.public.limits import MAX_LEVELS
from fedrobust.public.settings import Settings

_SECONDS = {"s": 1, "min": 60, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(rf"\s*(\d+(?:\.\d+)?)\s*({'|'.join(_SECONDS)})\s*", re.IGNORECASE)


def span(amount: float | str) -> float:
    """A length of time as a number: itself, or the seconds in a duration such as "24h"."""
    if not isinstance(amount, str):
        return amount
    if not (match := _DURATION.fullmatch(amount)) or match[2] == "M":  # "M" might mean months
        raise ValueError(f'{amount!r} is not a duration; write a number, or a form like "30min", "24h" or "7d"')
    return float(match[1]) * _SECONDS[match[2].lower()]


def _check_span(amount: Any) -> Any:
    if isinstance(amount, bool) or not isinstance(amount, int | float | str) or not 0 <= span(amount) < math.inf:
        raise ValueError('write a positive number in the units of time, or a duration such as "24h"')
    return amount


def _check_range(ends: Any) -> Any:
    if not (isinstance(ends, list | tuple) and len(ends) == 2 and all(isinstance(end, int | float) for end in ends)):
        raise ValueError("write two numbers, as in range = [0, 300]")
    if not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError("write two finite numbers, the lower one first")
    return ends


def _spell_level(level: Any) -> Any:
    return str(level).lower() if isinstance(level, int | float) else level


Span = Annotated[float | str, BeforeValidator(_check_span)]


class Column(Settings):
    range: Annotated[tuple[float, float], BeforeValidator(_check_range)] | None = None
    levels: tuple[Annotated[str, BeforeValidator(_spell_level)], ...] | None = None
    unit: str = ""
    cyclic: bool = False
    linear: bool = False
    source: str | None = Field(None, alias="from")
    lag: Span | None = None
    within: Span | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.range is None) == (self.levels is None):
            raise ValueError('give either range = [low, high] for a number or levels = ["a", "b"] for a category')
        if self.levels is not None:
            if not 2 <= len(self.levels) <= MAX_LEVELS:
                raise ValueError(f"levels must list 2 to {MAX_LEVELS} values")
            if len({level.strip().casefold() for level in self.levels}) < len(self.levels):
                raise ValueError("levels lists a value twice (letter case and outer spaces do not count); remove one")
            if self.cyclic or self.linear:
                raise ValueError("cyclic and linear are for numbers; remove them, or give a range in place of levels")
        if self.cyclic and self.linear:
            raise ValueError("a column cannot be both cyclic and linear; remove one")
        self._check_lag()
        return self

    def _check_lag(self) -> None:
        if (self.source is None) != (self.lag is None) or (self.lag is None and self.within is not None):
            raise ValueError('a lag needs both keys, as in from = "HR", lag = 60')
        if self.lag is None:
            return
        if span(self.lag) <= span(self.within or 0):
            raise ValueError("lag must be above zero and above within, or a reading could be its own lag")
        if self.within and isinstance(self.within, str) != isinstance(self.lag, str):
            raise ValueError('write lag and within alike: both numbers, or both durations such as "24h"')

    @property
    def smooth(self) -> bool:
        """Whether the column gets a curve, as opposed to a line or a value per level."""
        return self.range is not None and not self.linear

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and highest value, where a level's value is its position in `levels`."""
        return self.range or (0, len(self.levels or ()) - 1)
