"""The combined result, and the questions that it answers."""

import codecs
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fedrobust.coordinator import curves, questions, wald
from fedrobust.coordinator.estimate import Estimate
from fedrobust.coordinator.hypotheses import Contrasts
from fedrobust.coordinator.questions import Interval, Point
from fedrobust.coordinator.stored import Stored
from fedrobust.public import products
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis, basis_for
from fedrobust.public.errors import InputError
from fedrobust.public.limits import MAX_MODEL_BYTES
from fedrobust.public.storage import read_start, write_whole
from fedrobust.public.study import Study
from fedrobust.public.threads import map_chunks, serial_blas
from fedrobust.tables.load import Source, load_inputs
from fedrobust.tables.reading import Reading

FORMAT = 1


@dataclass(frozen=True)
class TermResult:
    length_scales: tuple[float, ...] | None  # one per smooth input, as shares of the ranges
    penalty: float | None
    parameters: float | None  # effective degrees of freedom
    straightened: bool  # tuning found bends, but they did not hold from one era to the next
    contrasts: Contrasts
    support: Stored | None


@dataclass(frozen=True)
class CountErrors:
    """Standard deviations of the noise in a private study's counts."""

    people: float
    rows: float


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    study: Study
    sites: tuple[str, ...]
    simulated: bool = False
    sites_left_out: dict[str, str] = {}  # of a simulation, with their reasons
    rows: int
    people: int
    count_errors: CountErrors | None = None
    rows_left_out: int | None  # a private study does not count them
    tied_rows: int  # at sites where most outcomes are tied
    effective_rows: float  # how many independent rows would tell the average outcome as well
    weight_evenness: float = 1.0  # the share of the rows that, weighted alike, would count for as much
    noise_added: bool = False  # by default, as against that of [privacy]
    estimate: Estimate
    average: Stored  # of the features, over all rows
    terms: tuple[TermResult, ...]
    whole: Contrasts
    agreement_p_value: float | None  # of "all sites share one curve"
    site_estimates: dict[str, Estimate] = {}

    @property
    def basis(self) -> Basis:
        return basis_for(self.study)

    def predict(self, rows: Source, *, reading: Reading | None = None) -> Any:
        """A frame of `fit`, `lower` and `upper` (95%, pointwise), missing where a row has no prediction.

        It is a pandas frame with the same index if `rows` is one, and a Polars frame otherwise.
        """
        columns = self.predict_inputs(load_inputs(self.study, rows, reading=reading))
        if hasattr(rows, "iloc"):
            return rows.iloc[:, :0].assign(**columns)
        return pl.DataFrame(columns, nan_to_null=True)

    def predict_inputs(self, inputs: Floats) -> dict[str, Floats]:
        """The same from an array with a line per `study.inputs`, with NaN for what is missing."""
        basis, (fit, reach) = self.basis, np.empty((2, inputs.shape[1]))
        error_root = self.estimate.error_root.T.astype(np.float32)  # ample for a band's width, at twice the speed

        def work(chunk: slice) -> None:
            usable = np.isfinite(inputs[:, chunk]).all(axis=0)
            unit = np.where(usable, basis.scale(inputs[:, chunk]), 0)
            errors = error_root @ basis(unit, np.float32)
            fit[chunk] = np.where(usable, products.times(basis, unit, self.estimate.coefficients), np.nan)
            reach[chunk] = self.estimate.reach(np.sqrt(np.einsum("ij,ij->j", errors, errors), dtype=float))

        with serial_blas():
            list(map_chunks(work, len(fit), basis.chunk))
        scaled = {"fit": fit, "lower": fit - reach, "upper": fit + reach}
        return {name: basis.unscale_outcome(values) for name, values in scaled.items()}

    def curve(self, term: str, site: str | None = None) -> curves.Curve:
        """A term on an even grid. With `site`, that site's own curve, if the study asked for those."""
        if site is not None and site not in self.site_estimates:
            raise InputError(f"there is no curve of site {site!r}; a study asks for them with model.site_curves")
        basis, estimate = self.basis, self.estimate if site is None else self.site_estimates[site]
        index = questions.find_term(basis, term)
        own, result = basis.terms[index], self.terms[index]
        points = curves.grid_points(own)
        functions = np.repeat(self.average[:, None], points.shape[1], axis=1)
        functions[own.features] = own(points)
        with serial_blas():
            fit, error = estimate.values(functions)
            factor = estimate.simultaneous_factor(functions)
        fit, reach = basis.unscale_outcome(fit), basis.outcome_width * estimate.reach(error)
        inputs = dict(zip(own.inputs, basis.unscale(points, own.input_lines), strict=True))
        shape = tuple(map(len, curves.grid_lines(own)))
        bands = fit - reach, fit + reach, fit - factor * reach, fit + factor * reach
        return curves.Curve(own.name, inputs, shape, fit, *bands, result.support)

    def contrast(self, at: Point, against: Point) -> Interval:
        """How much higher the outcome is `at` some inputs than `against` others, as in {"Temp": 39}, {"Temp": 37}."""
        return questions.contrast(self.basis, self.estimate, at, against)

    def slope(self, along: str, at: Point) -> Interval:
        """The outcome's change per unit of the input `along`, `at` a value of each input of its term."""
        return questions.slope(self.basis, self.estimate, along, at)

    def test_effect(self, term: str) -> float | None:
        """The p-value of "this term has no effect". None if the data do not vary in it."""
        return self._contrasts(term).p_value(self.estimate.freedom)

    def test_linear(self, term: str) -> float | None:
        """The p-value of "a straight line is enough". None if the term cannot bend, or the data could not show it."""
        return self._contrasts(term).p_value(self.estimate.freedom, bends_only=True)

    def test_function(self, function: Callable[[Mapping[str, Any]], Any], term: str | None = None) -> float | None:
        """The p-value of "the curve is `function`", which takes a mapping from inputs to arrays of their values.

        With `term`, of "that term is `function`, up to a constant".
        """
        own = None if term is None else self.basis.terms[questions.find_term(self.basis, term)]
        null = questions.coefficients_of(self.basis, self.study, function, own)
        return (self.whole if term is None else self._contrasts(term)).p_value(self.estimate.freedom, null)

    def test_wald(
        self,
        function: Callable[[Mapping[str, Any]], Any] = lambda inputs: 0,
        *,
        noise: float | None = None,
        inputs: Source | None = None,
    ) -> wald.WaldTest:
        """The Wald test of "the curve is `function`", for a mean of curves. It assumes independent rows.

        `noise` is a row's standard deviation, if known. `inputs` is a sample of rows that shows how the inputs are
        spread; without it, they are taken to be spread evenly over their ranges.
        """
        sample = None if inputs is None else load_inputs(self.study, inputs)
        return wald.wald_test(self.study, self.estimate, self.rows, function, noise, sample)

    def _contrasts(self, term: str) -> Contrasts:
        return self.terms[questions.find_term(self.basis, term)].contrasts

    def to_json(self) -> str:
        return json.dumps(self.model_dump(mode="json") | {"study": self.study.to_dict()}) + "\n"

    def save(self, path: str | PathLike[str]) -> None:
        write_whole(Path(path), self.to_json().encode(), private=False)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        content = read_start(Path(path), MAX_MODEL_BYTES + 1)
        if len(content) > MAX_MODEL_BYTES:
            raise InputError(f"{path} is larger than any model; the limit is {MAX_MODEL_BYTES >> 20} MiB")
        try:
            return cls.model_validate_json(content.removeprefix(codecs.BOM_UTF8))
        except ValidationError as error:
            problems = {".".join(map(str, problem["loc"])): problem["msg"] for problem in error.errors()}
            if "format" in problems:
                raise InputError(f"{path} is not a model of format {FORMAT}; a newer fedrobust may read it") from None
            key, message = next(iter(problems.items()))
            raise InputError(
                f"{path} is damaged or is not a model.json ({key}: {message})".replace("(: ", "(")
            ) from None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        size, terms = self.basis.size, self.basis.terms
        sound = self.average.shape == (size,) and len(self.terms) == len(terms)
        sound &= all(estimate.fits(size) for estimate in (self.estimate, *self.site_estimates.values()))
        sound &= all(contrasts.fits(size) for contrasts in (self.whole, *(result.contrasts for result in self.terms)))
        for result, term in zip(self.terms, terms, strict=False):
            sound &= result.support is None or result.support.shape == curves.grid_points(term).shape[1:]
        if not sound:
            raise ValueError("its arrays do not fit its study")
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.to_json() == other.to_json()

    def __repr__(self) -> str:
        return f"<Model of {self.study.outcome} from {len(self.sites)} sites and {self.rows:,} rows>"

    __str__ = __repr__
