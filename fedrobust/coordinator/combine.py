"""From the sum of all releases to a model."""

from collections.abc import Sequence

import numpy as np

from fedrobust.coordinator import curves, hypotheses
from fedrobust.coordinator.drift import without_drift
from fedrobust.coordinator.equations import UNDERSMOOTH, Equations, Smoother
from fedrobust.coordinator.estimate import Estimate
from fedrobust.coordinator.model import Model, TermResult
from fedrobust.coordinator.private import private_model
from fedrobust.coordinator.tune import Choice, tune
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import FREE_PENALTY, Basis, basis_for
from fedrobust.public.blur import blur_for
from fedrobust.public.evidence import Evidence, Sums
from fedrobust.public.study import Study
from fedrobust.public.terms import square_root
from fedrobust.public.threads import serial_blas

_UNKNOWN_SPREAD = 0.25  # of a line or level that no data bear on, as a share of the outcome's range


def combine(study: Study, total: Evidence, sites: Sequence[str]) -> Model:
    with serial_blas():
        if study.privacy:
            return private_model(study, total, sites)
        return model_from(study, Sums.from_grid(study, total), sites)


def model_from(study: Study, sums: Sums, sites: Sequence[str]) -> Model:
    basis, equations, totals = basis_for(study), Equations.of(study, sums), sums.totals
    information, weighted = equations.information, study.model.aggregation == "weighted"
    if weighted:
        choices = without_drift(basis, equations, tune(basis, equations))
        smoother = Smoother(equations, basis.free, [choice.root for choice in choices])
        coefficients = smoother(equations.fit)
        errors = _errors(basis, equations, choices, coefficients)
        flexibility = np.einsum("ij,ij->i", smoother.gain, information @ smoother.root)
    else:
        coefficients, errors = equations.fit / equations.weight, equations.noise / equations.weight

    row_variance = equations.row_ratio / information[0, 0] * totals["rows"]
    mean_variance = np.sum(equations.noise[0] ** 2) / information[0, 0] ** 2
    effective_rows = min(row_variance / mean_variance, totals["rows"])
    people = totals["people"] if study.person else effective_rows
    blur, terms = blur_for(basis, totals["people"]) if equations.noise_added else 0.0, []
    for i, term in enumerate(basis.terms):
        others = [c.wider_root * np.sqrt(UNDERSMOOTH) for j, c in enumerate(choices) if j != i] if weighted else []
        curved = weighted and not term.straight.all()
        terms.append(
            TermResult(
                length_scales=choices[i].lengths if curved and term.kernel.has_length else None,
                penalty=choices[i].penalty if curved else None,
                parameters=flexibility[term.features].sum() if weighted else None,
                straightened=weighted and choices[i].straightened,
                contrasts=hypotheses.contrasts(basis, equations, term, others),
                support=curves.support(term, equations.density, people, blur) if weighted else None,
            )
        )
    own_curves = np.split(sums.parts["site_curves"], len(sites), axis=1) if study.model.site_curves else []
    return Model(
        study=study,
        sites=tuple(sorted(sites)),
        rows=round(totals["rows"]),
        people=round(totals["people"]),
        rows_left_out=round(totals["left_out"]),
        tied_rows=round(totals["tied_rows"]),
        effective_rows=effective_rows,
        weight_evenness=totals["weight"] ** 2 / totals["weight_squares"] / totals["rows"],
        noise_added=equations.noise_added,
        estimate=Estimate(coefficients, square_root(errors @ errors.T, 1e-13), equations.freedom, row_variance),
        average=equations.density[0] / equations.density[0, 0],
        terms=tuple(terms),
        whole=hypotheses.contrasts(basis, equations, None),
        agreement_p_value=hypotheses.agreement(basis, sums, coefficients),
        site_estimates={
            site: Estimate(own[:, 0], own[:, 1:] / np.sqrt(own.shape[1] - 1), own.shape[1] - 1, row_variance)
            for site, own in zip(sorted(sites), own_curves, strict=False)
        },
    )


def _errors(basis: Basis, equations: Equations, choices: Sequence[Choice], coefficients: Floats) -> Floats:
    """A root of the coefficients' mean squared error, under priors a little wider than the tuned ones."""
    wider = Smoother(equations, basis.free, [choice.wider_root for choice in choices])
    unknown = np.full(basis.free.shape[1], _UNKNOWN_SPREAD * np.sqrt(FREE_PENALTY * equations.weight))
    spreads = [unknown, *(np.full(choice.wider_root.shape[1], np.sqrt(choice.noise_ratio)) for choice in choices)]
    bias = wider.gain * np.concatenate(spreads)
    return np.column_stack([wider(equations.noise), bias, wider(equations.fit) - coefficients])
