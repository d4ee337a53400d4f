"""The commands that turn separate sites' releases into a model."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fedrobust.public.errors import InputError

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file that the sites approved.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the model and the report go.")]

_MAX_WAIT_SECONDS = 7 * 86_400

_log = logging.getLogger(__name__)


def run(
    study_file: StudyFile,
    server_dir: Annotated[Path, typer.Option(metavar="DIR", help="The folder of a running `server up`.")],
    out: Out,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for all sites to connect.")] = 60,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for their replies.")] = 600,
) -> None:
    """One exchange with the roster's sites."""
    from fedrobust.cli.results import check_output, finish
    from fedrobust.coordinator.combine import combine
    from fedrobust.coordinator.folder import ServerFolder
    from fedrobust.flower.server.app import Patience
    from fedrobust.flower.server.run import exchange
    from fedrobust.public.roster import Roster
    from fedrobust.public.study import Study

    if not all(0 <= seconds <= _MAX_WAIT_SECONDS for seconds in (wait, timeout)):
        raise InputError(f"--wait and --timeout take 0 to {_MAX_WAIT_SECONDS} seconds")
    check_output(out)
    roster = Roster.for_deployment(Study.load(study_file))
    total = exchange(roster, ServerFolder.open(server_dir), Patience(wait, timeout), show_progress)
    finish(combine(roster.study, total, roster.names), out)


def combine(
    study_file: StudyFile,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One from each `site release`.")],
    out: Out,
) -> None:
    """The same as `run`, from release files."""
    from fedrobust.cli.results import check_output, finish
    from fedrobust.coordinator.collect import collect_files
    from fedrobust.coordinator.combine import combine
    from fedrobust.public.roster import Roster
    from fedrobust.public.study import Study

    check_output(out)
    roster = Roster.for_deployment(Study.load(study_file))
    finish(combine(roster.study, collect_files(roster, files), roster.names), out)


def show_progress(site: str, news: str) -> None:
    _log.info("%s: %s", site, news)
