"""Numbers, names and lists as a reader would write them."""

import math
from collections.abc import Mapping, Sequence

from fedrobust.coordinator.questions import Interval
from fedrobust.coordinator.report.scales import exact
from fedrobust.public.study import Study


def rounded(value: float, precision: float | None = None) -> str:
    """To the second digit of `precision`, or of the value itself."""
    decimals = 1 - math.floor(math.log10(abs(precision or value) or 1))
    value = round(value, decimals) + 0.0
    return f"{value:,.{max(decimals, 0)}f}".replace("-", "−") if abs(decimals) <= 8 else exact(value)


def difference(interval: Interval, precision: float) -> str:
    estimate, lower, upper = (rounded(part, precision) for part in (interval.estimate, interval.lower, interval.upper))
    return f"{estimate} ({lower} to {upper})"


def p_number(p_value: float | None) -> str:
    if p_value is None:
        return "n/a"
    return "< 0.001" if p_value < 0.001 else f"{p_value:.{3 if p_value < 0.1 else 2}f}"


def p_phrase(p_value: float) -> str:
    return f"p = {p_number(p_value)}".replace("= <", "<").replace(" ", "\u00a0")


def percent(share: float | None) -> str:
    if share is None:
        return "an unknown share"
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(items: Sequence[str], most: int = 40) -> str:
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def axis_label(study: Study, name: str) -> str:
    unit = study.columns[name].unit
    return f"{name} ({unit})" if unit else name


def with_unit(study: Study, name: str, value: float | str) -> str:
    return f"{value if isinstance(value, str) else exact(value)} {study.columns[name].unit}".rstrip()


def settings(study: Study, values: Mapping[str, float | str]) -> str:
    return ", ".join(f"{name} = {with_unit(study, name, value)}" for name, value in values.items())


def subjects(study: Study) -> str:
    """What support is counted in."""
    return "people" if study.person else "independent rows"
