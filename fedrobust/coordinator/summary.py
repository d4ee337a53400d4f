"""summary.json: the results for a program to read."""

from typing import Any

from fedrobust.coordinator.model import TermResult
from fedrobust.coordinator.report import findings
from fedrobust.coordinator.report.methods import versions
from fedrobust.coordinator.report.results import Results, TermResults

FORMAT = 1


def summarise(results: Results) -> dict[str, Any]:
    model, study = results.model, results.model.study
    return {
        "format": FORMAT,
        "title": study.title,
        "outcome": study.outcome,
        "study_hash": study.hash,
        "sites": len(model.sites),
        "rows": model.rows,
        "people": model.people,
        "privacy": study.privacy and study.privacy.model_dump(),
        "noise_added": model.noise_added or bool(study.privacy),
        "count_errors": model.count_errors and vars(model.count_errors),
        "site_names": model.sites,
        "sites_left_out": model.sites_left_out,
        "rows_left_out": model.rows_left_out,
        "share_left_out": results.share_left_out,
        "tied_rows": model.tied_rows,
        "effective_sample_size": model.effective_rows if results.inference and not study.privacy else None,
        "degrees_of_freedom": model.estimate.freedom,
        "sites_agree_p_value": results.agreement_p_value,
        "terms": [_term(results, *pair) for pair in zip(results.terms, model.terms, strict=True)],
        "notes": [*findings.cautions(results), " ".join(findings.agreement(results)), findings.centre(study)],
        "versions": versions(),
    }


def _term(results: Results, term: TermResults, tuned: TermResult) -> dict[str, Any]:
    smooth = [name for name, column in term.grid.columns.items() if column.smooth]
    errors = results.errors.get(term.name)
    return {
        "name": term.name,
        "inputs": [*term.curve.inputs],
        "p_value": term.p_value,
        "p_value_linear": term.p_value_linear,
        "length_scales": dict(zip(smooth, tuned.length_scales, strict=True)) if tuned.length_scales else None,
        "penalty": tuned.penalty,
        "effective_parameters": tuned.parameters,
        "straightened": tuned.straightened,
        "contrasts": [
            {"at": own.held | {own.input: value}, "against": own.start} | vars(interval)
            for own in term.comparisons
            for value, interval in own.differences.items()
        ],
    } | ({"errors_against_truth": errors} if errors else {})
