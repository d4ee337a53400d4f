"""The numbers that every output shows, worked out once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedrobust.coordinator.curves import Curve
from fedrobust.coordinator.model import Model
from fedrobust.coordinator.questions import find_term
from fedrobust.coordinator.report.comparisons import Comparisons, compare
from fedrobust.coordinator.report.grid import Grid
from fedrobust.public.arrays import Floats
from fedrobust.public.errors import InputError

References = Mapping[str, Mapping[str, Floats]]  # a label, then a term's name, then values on that term's grid

TRUTH = "truth"
SIGNIFICANT = 0.05


@dataclass(frozen=True)
class TermResults:
    grid: Grid
    site_curves: dict[str, Curve]
    references: dict[str, Floats]
    varies: bool  # whether the data differ in this term's inputs at all
    straightened: bool
    p_value: float | None
    p_value_linear: float | None
    comparisons: list[Comparisons]

    @property
    def curve(self) -> Curve:
        return self.grid.curve

    @property
    def name(self) -> str:
        return self.curve.term


@dataclass(frozen=True)
class Results:
    model: Model
    terms: tuple[TermResults, ...]
    inference: bool  # false if outcomes are mostly tied at every site: the noise then cannot be measured

    @classmethod
    def of(cls, model: Model, references: References | None = None) -> Self:
        inference = model.tied_rows < model.rows
        terms = tuple(_term(model, term.name, references or {}, inference) for term in model.basis.terms)
        return cls(model, terms, inference)

    @property
    def agreement_p_value(self) -> float | None:
        return self.model.agreement_p_value if self.inference else None

    @property
    def share_left_out(self) -> float | None:
        left_out = self.model.rows_left_out
        return None if left_out is None else left_out / (self.model.rows + left_out)

    @property
    def fit_label(self) -> str:
        return "fit" if self.model.study.loss == "squared" else "robust fit"

    @property
    def errors(self) -> dict[str, dict[str, float]]:
        """By term and then by curve, the root mean square distance from the truth, where there are data."""
        errors = {}
        for term in (term for term in self.terms if TRUTH in term.references):
            curves, shown = {self.fit_label: term.curve.fit} | term.references, term.grid.supported
            truth = curves.pop(TRUTH)
            errors[term.name] = {
                label: float(np.sqrt(np.mean((values - truth)[shown] ** 2))) for label, values in curves.items()
            }
        return errors


def _term(model: Model, name: str, references: References, inference: bool) -> TermResults:
    grid, p_value = Grid.of(model.study, model.curve(name)), model.test_effect(name)
    own = {label: np.asarray(curves[name], dtype=float) for label, curves in references.items() if name in curves}
    for label, values in own.items():
        if values.shape != grid.curve.fit.shape or not np.isfinite(values).all():
            raise InputError(f"the reference {label!r} needs {len(grid.curve.fit)} finite values for {name!r}")
    return TermResults(
        grid=grid,
        site_curves={site: model.curve(name, site) for site in model.site_estimates},
        references=own,
        varies=p_value is not None,
        straightened=model.terms[find_term(model.basis, name)].straightened,
        p_value=p_value if inference else None,
        p_value_linear=model.test_linear(name) if inference else None,
        comparisons=compare(model, grid) if inference and p_value is not None else [],
    )
