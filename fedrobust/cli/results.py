"""How every command that makes a model ends: the files, and a short table."""

import logging
from pathlib import Path

from fedrobust.coordinator.model import Model
from fedrobust.coordinator.outputs import REPORT, write_results
from fedrobust.coordinator.report.render import printable
from fedrobust.coordinator.summary import References

log = logging.getLogger(__name__)


def finish(model: Model, out: Path, references: References | None = None) -> None:
    for term in write_results(model, out, references).terms:
        print(printable(term.curve.term), "p =", term.p_value)
    log.info("The report is %s", out / REPORT)
