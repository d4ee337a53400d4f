"""How many sites some pilot data can be split over: held-out error against their number, for both aggregations."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fedrobust import simulation
from fedrobust.coordinator.model import Model
from fedrobust.coordinator.report.charts import Band, Mark, Series, line_chart
from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.errors import InputError
from fedrobust.public.limits import MAX_SITES
from fedrobust.public.study import Study
from fedrobust.site.policy import Policy
from fedrobust.tables.rows import Rows

log = logging.getLogger(__name__)

TOLERANCE = 1.02  # held-out error is mostly noise, so a little more of it is a much worse curve
_HELD_EVERY = 4
_STRETCHES = 40
_FEWEST_BLOCKS = 12
_HIGHEST_SHOWN = 1.25


@dataclass(frozen=True)
class Trial:
    sites: int
    aggregation: str
    sites_used: int = 0
    rows_used: int = 0
    error: float = np.nan  # mean absolute, in the outcome's unit; NaN if no site would answer
    ratio: float = np.nan  # to the error of the weighted fit on one site
    ratio_error: float = np.nan  # its standard error, over held-out blocks


@dataclass(frozen=True)
class Plan:
    trials: tuple[Trial, ...]
    rows: int  # used by the fit on one site
    held_out_rows: int
    effective_rows: float
    effective_dimension: float

    @property
    def aggregations(self) -> list[str]:
        return [*dict.fromkeys(trial.aggregation for trial in self.trials)]

    @property
    def bounds(self) -> dict[str, float]:
        """The papers' limits on the number of sites. They are rates, whose constants are taken as 1."""
        return {
            "paper 1: m^0.1": self.rows**0.1,
            "paper 2, testing: N^0.56": self.effective_rows ** (5 / 9),
            "paper 2, estimation: N^0.8": self.effective_rows**0.8,
            "N / effective dimension": self.effective_rows / self.effective_dimension,
        }

    def most_sites(self, aggregation: str) -> int:
        """The most sites before the error is first over the tolerance, or over a tenth refuse; or 0."""
        most = 0
        for trial in self._trials(aggregation):
            if not trial.ratio <= TOLERANCE or trial.sites_used < 0.9 * trial.sites:
                break
            most = trial.sites
        return most

    def chart(self) -> str:
        series, heights = [], [1.0, TOLERANCE]
        for aggregation in self.aggregations:
            sites, ratio, error = np.array([(t.sites, t.ratio, t.ratio_error) for t in self._trials(aggregation)]).T
            band = Band("", ratio - error, ratio + error)
            series.append(Series(f"{aggregation}, ± 1 standard error", sites, ratio, dots=True, bands=[band]))
            heights += [*(ratio - error), *(ratio + error)]
        return line_chart(
            series,
            title=f"Effective dimension {self.effective_dimension:.1f}; N = {self.effective_rows:,.0f} effective rows",
            x_label="Sites",
            y_label="Held-out error, relative to pooling",
            log_x=True,
            marks=[Mark(label, sites) for label, sites in self.bounds.items()],
            y_range=(np.nanmin(heights), min(np.nanmax(heights), _HIGHEST_SHOWN)),
        )

    def _trials(self, aggregation: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.aggregation == aggregation]


def plan(
    study: Study,
    rows: Rows,
    *,
    policy: Policy | None = None,
    most_sites: int = 128,
    progress: Callable[[Trial], None] = lambda trial: None,
) -> Plan:
    """Holds out a quarter of the blocks, and simulates the study on the rest at 1, 2, 4, … sites."""
    if not 1 <= most_sites <= MAX_SITES:
        raise InputError(f"a plan takes 1 to {MAX_SITES:,} sites, not {most_sites:,}")
    policy, block = policy or Policy(), blocks(study, rows)
    is_held = block % _HELD_EVERY == _HELD_EVERY // 2
    train, held, held_block = rows.select(~is_held), rows.select(is_held), block[is_held] // _HELD_EVERY

    def errors(model: Model) -> Floats:
        """Summed in each held-out block."""
        misses = np.abs(model.predict_inputs(held.inputs)["fit"] - held.outcome)
        return np.bincount(held_block, misses).astype(float)

    pooled = simulation.simulate_rows(_with(study, "weighted"), {"pilot": train}, policy)
    reference, trials = errors(pooled), []
    if not reference.any():
        raise InputError(f"{study.outcome} is predicted without error, so there is nothing to compare; is it constant?")
    most = max(min(most_sites, train.people // policy.min_people), 1)
    for count in sorted({*(2**power for power in range(most.bit_length())), most}):
        for aggregation in ("weighted",) if study.privacy else ("weighted", "mean"):
            trial = Trial(count, aggregation)
            if model := _fit(_with(study, aggregation), split(study, train, count), policy):
                own = errors(model)
                ratio = own.sum() / reference.sum()
                spread = np.std(own - ratio * reference, ddof=1) * np.sqrt(len(own)) / reference.sum()
                trial = Trial(count, aggregation, len(model.sites), model.rows, own.sum() / len(held), ratio, spread)
            trials.append(trial)
            progress(trial)
    dimension = 1 + sum(term.parameters or 0 for term in pooled.terms)
    return Plan(tuple(trials), pooled.rows, len(held), pooled.effective_rows, dimension)


def blocks(study: Study, rows: Rows) -> Ints:
    """Each row's block, numbered from 0: people or independent rows in random order, or stretches of time in order."""
    block: Ints
    if study.shares_clock and rows.time is not None:
        unit, block = "distinct times", np.sort(rows.time).searchsorted(rows.time) * _STRETCHES // max(len(rows), 1)
    elif rows.person is not None:
        unit, block = "people", rows.person
    else:
        unit, block = "rows", np.arange(len(rows))
    distinct, block = np.unique(block, return_inverse=True)
    if len(distinct) < _FEWEST_BLOCKS:
        raise InputError(f"a plan needs at least {_FEWEST_BLOCKS} {unit}, to hold some out; there are {len(distinct)}")
    return block if study.shares_clock else np.random.default_rng(0).permutation(len(distinct))[block]


def split(study: Study, rows: Rows, count: int) -> dict[str, Rows]:
    """Sites that are stretches of a series, or else have people or independent rows dealt to them at random."""
    if study.shares_clock:
        return simulation.split_by_time(rows, count)
    unit = np.arange(len(rows)) if rows.person is None else np.unique(rows.person, return_inverse=True)[1]
    site = np.random.default_rng(1).permutation(rows.people)[unit] % count
    return {f"site-{i + 1}": rows.select(site == i) for i in range(count)}


def _with(study: Study, aggregation: str) -> Study:
    changes = {"aggregation": aggregation, "site_curves": False}
    if aggregation == "mean":
        changes["site_intercepts"] = False
    return study.replace(model=study.to_dict().get("model", {}) | changes)


def _fit(study: Study, sites: dict[str, Rows], policy: Policy) -> Model | None:
    """None if no site would answer."""
    try:
        with _without_warnings(simulation.log):  # the plan counts the sites that refuse, and need not name them
            return simulation.simulate_rows(study, sites, policy)
    except InputError as error:
        log.warning("%s", str(error).partition("\n")[0])
        return None


@contextmanager
def _without_warnings(logger: logging.Logger) -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
