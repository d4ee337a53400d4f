"""Measurements and targets as lines of a Markdown table."""

from dataclasses import dataclass

from benchmarks.speed.bench import Measurement

COLUMNS = ("Work", "By", "Seconds", "Peak MiB", "Error", "Ratio", "Target", "Result")
HEADER = f"| {' | '.join(COLUMNS)} |\n|{' --- |' * len(COLUMNS)}"


@dataclass(frozen=True)
class Target:
    what: str  # with a place for the value
    value: float
    bound: float
    at_least: bool = False

    @property
    def met(self):
        return self.value >= self.bound if self.at_least else self.value <= self.bound

    def cells(self):
        bound = f"{'≥' if self.at_least else '≤'} {self.bound:g}"
        return [self.what.format(_number(self.value)), bound, "met" if self.met else "**missed**"]


@dataclass(frozen=True)
class Line:
    by: str
    measured: Measurement | None = None
    target: Target | None = None

    def markdown(self, work):
        figures = ["", "", ""]
        if (taken := self.measured) is not None:
            error = "" if taken.error is None else f"{taken.error:.2e}"
            figures = [_number(taken.seconds), f"{taken.peak_bytes / 2**20:,.0f}", error]
        return f"| {' | '.join([work, self.by, *figures, *(self.target.cells() if self.target else ['', '', ''])])} |"


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
