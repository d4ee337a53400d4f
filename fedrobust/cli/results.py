"""How every command that makes a model ends: the files, and a short table."""

import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from fedrobust.coordinator.model import Model
from fedrobust.coordinator.outputs import REPORT, write_results
from fedrobust.coordinator.outputs import check_output as check_output
from fedrobust.coordinator.report import findings, wording
from fedrobust.coordinator.report.results import References, Results, TermResults
from fedrobust.public.study import Study
from fedrobust.public.text import printable

log = logging.getLogger(__name__)


def finish(model: Model, out: Path, references: References | None = None) -> None:
    results = write_results(model, out, references)
    for caution in findings.cautions(results):
        log.warning("Caution: %s", printable(caution))
    log.info("The report is %s", printable(str(out / REPORT)))
    # A pipe may not take every letter of a name, and that must not fail a finished run.
    encoding = sys.stdout.encoding or "utf-8"
    text = "\n".join(_lines(results)).replace("−", "-").replace("\u00a0", " ")
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _lines(results: Results) -> Iterator[str]:
    study = results.model.study
    outcome = wording.axis_label(study, study.outcome)
    yield printable(study.title or study.outcome)
    noise = "; sites added noise" if results.model.noise_added else ""
    yield f"{findings.size(results)}; {wording.percent(results.share_left_out)} of rows left out{noise}"
    yield ""
    header = ["term", "comparison", f"difference in {outcome}", "p, no effect", "p, straight"]
    yield from _table([header, *(row for term in results.terms for row in _rows(study, term))])
    yield ""
    yield f"{'In brackets: 95% intervals. ' if results.inference else ''}{findings.agreement(results)[0]}"
    if errors := results.errors:
        labels = [*dict.fromkeys(label for own in errors.values() for label in own)]
        rows = [
            [name, *(wording.rounded(own[label]) if label in own else "" for label in labels)]
            for name, own in errors.items()
        ]
        yield ""
        yield printable(f"Error in {outcome} against the known truth (root mean square; smaller is better)")
        yield from _table([["term", *labels], *rows])


def _rows(study: Study, term: TermResults) -> Iterator[list[str]]:
    """One for each input's main contrast. The tests belong to the whole term, and so go on the first."""
    contrasts = []
    for own in term.comparisons:
        pair = " vs ".join(wording.with_unit(study, own.input, value) for value in (own.headline[0], own.against))
        comparison = f"{own.input} {pair}, {wording.settings(study, own.held)}" if own.held else pair
        contrasts.append([comparison, wording.difference(own.differences[own.headline[0]], own.precision)])
    first, *others = contrasts or [["", "n/a"]]
    yield [term.name, *first, wording.p_number(term.p_value), wording.p_number(term.p_value_linear)]
    yield from (["", *other, "", ""] for other in others)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
