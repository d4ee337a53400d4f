"""The report as one page."""

from fedrobust.coordinator.report import findings, methods, wording
from fedrobust.coordinator.report.disclosure import disclosure
from fedrobust.coordinator.report.figures import figures
from fedrobust.coordinator.report.render import render
from fedrobust.coordinator.report.results import Results


def render_report(results: Results) -> tuple[str, dict[str, str]]:
    """The page, and its figures by file name."""
    drawn = [figures(results, position) for position in range(len(results.terms))]
    page = render(
        "report.html",
        results=results,
        model=results.model,
        study=results.model.study,
        figures=drawn,
        disclosure=disclosure(results.model),
        findings=findings,
        methods=methods,
        wording=wording,
    )
    return page, {figure.file: figure.svg for own in drawn for figure in own}
