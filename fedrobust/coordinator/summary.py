"""The numbers that every output shows, worked out once, and summary.json."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from fedrobust.coordinator.curves import Curve
from fedrobust.coordinator.model import Model
from fedrobust.public.arrays import Floats

FORMAT = 1
References = Mapping[str, Mapping[str, Floats]]


@dataclass(frozen=True)
class TermSummary:
    curve: Curve
    site_curves: dict[str, Curve]
    references: dict[str, Floats]
    p_value: float | None
    p_value_linear: float | None


@dataclass(frozen=True)
class Results:
    model: Model
    terms: tuple[TermSummary, ...]

    @classmethod
    def of(cls, model: Model, references: References) -> Self:
        terms = (
            TermSummary(
                model.curve(name),
                {site: model.curve(name, site) for site in model.site_estimates},
                {label: curves[name] for label, curves in references.items() if name in curves},
                model.test_effect(name),
                model.test_linear(name),
            )
            for name in (term.name for term in model.basis.terms)
        )
        return cls(model, tuple(terms))


def summarise(results: Results) -> dict[str, Any]:
    model = results.model
    return {
        "format": FORMAT,
        "study_hash": model.study.hash,
        "sites": len(model.sites),
        "rows": model.rows,
        "people": model.people,
        "site_names": model.sites,
        "sites_agree_p_value": model.agreement_p_value,
        "terms": [
            {
                "name": term.curve.term,
                "p_value": term.p_value,
                "p_value_linear": term.p_value_linear,
                "length_scales": tuned.length_scales,
                "penalty": tuned.penalty,
            }
            for term, tuned in zip(results.terms, model.terms, strict=True)
        ],
    }
