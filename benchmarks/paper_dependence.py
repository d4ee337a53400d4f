"""Both experiments of "Distributed Robust Algorithms with Dependent Sampling": python -m benchmarks.paper_dependence"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.signal import lfilter

from benchmarks import papers
from benchmarks.scenarios import wave
from fedrobust import Study
from fedrobust.coordinator.report.charts import Band, Mark, Series, line_chart
from fedrobust.coordinator.report.frame import COLOURS
from fedrobust.simulation import split_by_time
from fedrobust.tables.rows import Rows

SIZES = (1000, 2000, 5000, 10_000, 20_000)
MACHINES = (1, 2, 3, 4, 5, 6, 10, 15, 20)
FIXED_MACHINES = 2  # an assumption: the paper gives no k for its first experiment, and this is within its bound
NOISE, TEST_ROWS = 0.1, 500
PAPER, DEFAULT, FINE = "paper", "default", "default, 96 features"


@dataclass(frozen=True)
class Autoregression:
    strength: float
    symbol = "φ"

    @property
    def spread(self):
        return 0.5 / math.sqrt(1 - self.strength**2)

    @property
    def reach(self):
        return 5 * self.spread

    def draw(self, rng, count):
        shocks = np.r_[self.spread * rng.standard_normal(), rng.normal(0, 0.5, count - 1)]
        return lfilter([1], [1, -self.strength], shocks).clip(-self.reach, self.reach)


@dataclass(frozen=True)
class Chain:
    strength: float
    symbol = "ρ"
    reach = 2

    def draw(self, rng, count):
        jumps = np.cumsum(rng.random(count) >= self.strength)
        return rng.choice(np.linspace(-2, 2, 5), count + 1)[jumps]


@lru_cache
def study_for(method, process, size):
    as_written = {
        "aggregation": "mean",
        "free_trend": False,
        "length_scale": math.sqrt(0.5) / (2 * process.reach),  # exp(−|x − x′|²)
        "penalty": 0.1 * size**-0.4,
        "threshold": size**0.6,
        "features": 40,  # enough to agree with the exact kernel over the widest range
    }
    model = {PAPER: as_written, DEFAULT: {}, FINE: {"features": 96}}[method]
    columns = {"y": {"range": [-3, 3]}, "x": {"range": [-process.reach, process.reach]}}
    settings = {"outcome": "y", "terms": ["x"], "time": "t", "period": [0, size], "columns": columns, "model": model}
    return Study.from_dict(settings)


def sample(process, size, seed):
    """Training rows, and test inputs from another run of the process."""
    train, test = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    x = process.draw(train, size)[None]
    rows = Rows(x, wave(x) + train.normal(0, NOISE, size), time=np.arange(size, dtype=float))
    return rows, process.draw(test, TEST_ROWS)[None]


def errors(method, process, size, machines, repeats):
    """The mean and standard deviation of the test MSE, against the true function."""
    found = []
    for seed in range(repeats):
        rows, x = sample(process, size, seed)
        model = papers.fit(study_for(method, process, size), split_by_time(rows, machines).values())
        found.append(np.mean((model.predict_inputs(x)["fit"] - wave(x)) ** 2))
    return np.mean(found), np.std(found, ddof=min(repeats - 1, 1))


def dependence(kind, strengths, sizes, repeats, out):
    results, figures = {}, {PAPER: [], DEFAULT: []}
    for method, count in repeats.items():
        for strength, colour in zip(strengths, COLOURS, strict=False):
            label = f"{method}, {kind.symbol} = {strength}"
            mean, spread = np.transpose([errors(method, kind(strength), m, FIXED_MACHINES, count) for m in sizes])
            results[label] = [*mean, spread[-1], np.polyfit(np.log(sizes), np.log(mean), 1)[0]]
            bands = [Band("", mean - spread, mean + spread)] if (method, kind) == (PAPER, Autoregression) else []
            line = Series(label, sizes, mean, dashed=method == FINE, dots=True, colour=colour, bands=bands)
            figures[PAPER if method == PAPER else DEFAULT].append(line)
    papers.print_table(f"{kind.__name__}: MSE at m =", [*sizes, "last SD", "slope"], results)
    for method, series in figures.items():
        title = f"{kind.__name__}: the {method}" + "'s estimator" * (method == PAPER)
        chart = line_chart(series, title=title, x_label="Rows, m", y_label="Test MSE", log_x=True, log_y=True)
        papers.save(out, f"dependence-{kind.__name__.lower()}-{method}", chart)


def machines(counts, size, repeats, out):
    results, series = {}, []
    for method in repeats:
        mean, spread = np.transpose([errors(method, Autoregression(0.6), size, k, repeats[method]) for k in counts])
        results[method] = [*mean, 100 * np.abs(mean / mean[0] - 1).max()]
        series.append(
            Series(method, counts, mean, dots=True, bands=[Band("", mean - spread, mean + spread)] * (method == PAPER))
        )
    papers.print_table("Machines: MSE at k =", [*counts, "largest change, %"], results)
    marks = [Mark("the paper's bound", size**0.1)]
    chart = line_chart(
        series, title=f"φ = 0.6, m = {size:,}", x_label="Machines, k", y_label="Test MSE", log_y=True, marks=marks
    )
    papers.save(out, "dependence-machines", chart)


def main(arguments=None):
    parser = papers.options(__doc__)
    parser.add_argument("--repeats", type=papers.count, default=100, help="of the paper's estimator")
    parser.add_argument("--default-repeats", type=papers.count, default=100, help="of fedrobust's default")
    asked = parser.parse_args(arguments)
    theirs, ours = (3, 2) if asked.quick else (asked.repeats, asked.default_repeats)
    sizes, counts, size = (SIZES[:2], (1, 2, 10), 2000) if asked.quick else (SIZES, MACHINES, 10_000)
    dependence(Autoregression, (0.3, 0.6, 0.9), sizes, {PAPER: theirs, DEFAULT: ours, FINE: ours}, asked.out)
    dependence(Chain, (0.1, 0.5, 0.9), sizes, {PAPER: theirs, DEFAULT: ours}, asked.out)
    machines(counts, size, {PAPER: theirs, DEFAULT: ours, FINE: ours}, asked.out)


if __name__ == "__main__":
    main()
