"""The report as one page."""

from markupsafe import Markup

from fedrobust.coordinator.report.charts import Band, Series, line_chart
from fedrobust.coordinator.report.render import render
from fedrobust.coordinator.summary import Results


def render_report(results: Results) -> tuple[str, dict[str, str]]:
    """The page, and its figures by file name."""
    figures = {}
    for at, curve in enumerate(term.curve for term in results.terms):
        if len(curve.inputs) == 1:
            line = Series("fit", curve.inputs[curve.term], curve.fit, bands=[Band("95%", curve.lower, curve.upper)])
            figures[f"{at + 1:02}.svg"] = line_chart([line], x_label=curve.term, y_label=results.model.study.outcome)
    return render("report.html", results=results, figures=map(Markup, figures.values())), figures
