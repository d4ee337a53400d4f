"""The commands of a site's operator."""

import logging
import signal
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedrobust.cli.service import UntilEof, service
from fedrobust.public.errors import InputError

if TYPE_CHECKING:
    from fedrobust.public.study import Study
    from fedrobust.site.folder import SiteFolder
    from fedrobust.site.ledger import Entry
    from fedrobust.site.policy import Policy
    from fedrobust.tables.rows import Rows

app = typer.Typer(help="Run one site: keys, approvals and answers.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="This site's folder.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="This site's data.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")]

_CONTACT_SECONDS = 20  # after this much silence the coordinator, too, counts a site as gone

_log = logging.getLogger(__name__)


@app.command()
def init(directory: Folder, name: Annotated[str, typer.Option(help="The site's name in a study's roster.")]) -> None:
    """Make keys and a policy, and print this site's line for [sites]."""
    from fedrobust.site.folder import SiteFolder

    folder = SiteFolder.create(directory, name)
    print(folder.roster_line)
    _log.info("Send that line to the coordinator. Other sites will ask you for this fingerprint:")
    _log.info(folder.keys.public.fingerprint)


@app.command()
def check(
    study_file: StudyFile,
    data: DataFile,
    directory: Annotated[Path | None, typer.Option("--dir", help="Use this site's policy and reading.toml.")] = None,
) -> None:
    """Show what is read, what is left out and what would be sent. Nothing is sent or stored."""
    from fedrobust.public.evidence import check_deployable
    from fedrobust.site.answer import read_rows
    from fedrobust.site.ledger import check_budget
    from fedrobust.site.policy import Policy
    from fedrobust.site.review import describe_history
    from fedrobust.tables.load import load_rows

    study = _study(study_file)
    try:
        check_deployable(study)
    except InputError as error:
        _log.warning("Before it can be approved, the study needs this. %s", error)
    folder = _folder(directory) if directory else None
    policy, entries = (folder.policy, folder.ledger.entries()) if folder else (Policy(), [])
    rows = read_rows(folder, study, data) if folder else load_rows(study, data, site=data.stem)
    _review(study, rows, policy, entries)
    if folder:
        _show(describe_history(study, entries))
    check_budget(study, entries, policy)


@app.command()
def approve(
    directory: Folder,
    study_file: StudyFile,
    data: DataFile,
    yes: Annotated[bool, typer.Option("--yes", help="Answer yes to every question.")] = False,
    consent_files: Annotated[
        list[Path] | None,
        typer.Option("--consent", metavar="FILE", help="From a site added or dropped; once for each."),
    ] = None,
) -> None:
    """Show what would be sent and to whom, ask, and record the approval."""
    from fedrobust.site import answer, review
    from fedrobust.site.consent import Consent
    from fedrobust.site.ledger import near_identical

    folder, study = _folder(directory), _study(study_file)
    roster = folder.roster(study)
    consents = [Consent.load(path) for path in consent_files or ()]
    policy, entries = folder.policy, folder.ledger.entries()
    rows = answer.read_rows(folder, study, data)
    try:
        screened = _review(study, rows, policy, entries)
        _show(review.describe_history(study, entries))
        _show(review.describe_peers(roster, folder.name))
        approval = answer.draft_approval(study, data, screened, policy)
        approval = replace(approval, accepted=frozenset(earlier.hash for earlier in near_identical(approval, entries)))
        folder.ledger.check_approvable(approval, consents, policy)
        if not yes:
            if approval.accepted:
                _ask("This site has answered the same analysis before. May the coordinator compare the two sums?")
            _ask("Have you confirmed each fingerprint with that site?")
            _ask("Answer this study from these rows?")
    except InputError as error:
        folder.log("not approved", study=study.hash, cause=str(error))
        raise
    answer.approve(folder, approval, consents)
    _log.info("Approved. `fedrobust site run` or `site release` now answers study %s.", study.hash[:12])


@app.command()
def run(
    directory: Folder,
    server: Annotated[str, typer.Option(metavar="HOST:PORT", help="The coordinator's address.")],
    until_eof: UntilEof = False,
) -> None:
    """Connect outward, and answer approved studies until stopped."""
    from fedrobust.public.address import Address

    with service(until_eof):
        folder, address = _folder(directory), Address.parse(server)
        from fedrobust.flower.client.node import SiteNode

        SiteNode(folder, address).serve()


@app.command()
def release(directory: Folder, study_file: StudyFile, out: Out) -> None:
    """Write the release for an approved study to a file, in place of `site run`."""
    from fedrobust.public.storage import write_to_send
    from fedrobust.site.answer import answer, log_refusal

    folder, study = _folder(directory), _study(study_file)
    folder.log("requested", study=study.hash, file=str(out))
    try:
        content = answer(folder, study.hash).to_bytes()
    except Exception as error:
        log_refusal(folder, error)
        raise
    write_to_send(out, content)
    _log.info("Send %s to the coordinator.", out)


@app.command()
def withdraw(directory: Folder, study_file: StudyFile, out: Out) -> None:
    """Leave a study that this site has not answered, for good, so that the others can go on without it."""
    from fedrobust.public.storage import write_to_send
    from fedrobust.site import answer

    write_to_send(out, answer.withdraw(_folder(directory), _study(study_file)).to_bytes())
    _log.info("This site will never answer that study. Send %s to the coordinator, for the other sites.", out)


@app.command()
def consent(
    directory: Folder,
    first: Annotated[Path, typer.Argument(help="The study that other sites have answered.")],
    second: Annotated[Path, typer.Argument(help="The study that adds or drops this site.")],
    out: Out,
    accept_disclosure: Annotated[bool, typer.Option("--accept-disclosure", help="Required; see above.")] = False,
) -> None:
    """Let an analysis be repeated with this site added, or dropped after it answered.

    The coordinator may then hold two sums whose difference is this site's own table, unmasked.
    """
    from fedrobust.public.storage import write_to_send
    from fedrobust.site import answer

    if not accept_disclosure:
        raise InputError(
            "with this consent, the coordinator can subtract two sums and read this site's own table; "
            "to accept that, add --accept-disclosure. A site that is leaving a study it has not answered can use "
            "`fedrobust site withdraw`, which discloses nothing"
        )
    write_to_send(out, answer.consent(_folder(directory), _study(first), _study(second)).to_bytes())
    _log.info("Send %s to the coordinator, for the other sites.", out)


@app.command()
def status(directory: Folder) -> None:
    """List this site's studies. The exit status is 1 unless `site run` is in touch with the coordinator."""
    from fedrobust.site.ledger import study_label
    from fedrobust.site.review import describe_budget

    folder = _folder(directory)
    lines = [f"Site {folder.name}, fingerprint {folder.keys.public.fingerprint}"]
    for entry in (entries := folder.ledger.entries()):
        steps = {"approved": entry.approved, "released": entry.released, "withdrawn": entry.withdrawn}
        lines += [f"Study {study_label(entry.study)}", *(f"  {step} {when}" for step, when in steps.items() if when)]
    lines += describe_budget(None, entries, folder.policy)
    contact = folder.contact_file
    in_touch = contact.exists() and time.time() - contact.stat().st_mtime < _CONTACT_SECONDS
    _show([*lines, f"{'In' if in_touch else 'Not in'} touch with the coordinator"])
    raise typer.Exit(0 if in_touch else 1)


def _folder(directory: Path) -> "SiteFolder":
    from fedrobust.site.folder import SiteFolder

    return SiteFolder.open(directory)


def _study(path: Path) -> "Study":
    from fedrobust.public.study import Study

    return Study.load(path)


def _review(study: "Study", rows: "Rows", policy: "Policy", entries: list["Entry"]) -> "Rows":
    from fedrobust.site import review
    from fedrobust.site.disclosure import screen

    _show(review.describe_study(study))
    _show(review.describe_reading(study, rows))
    screened = screen(study, rows, policy)
    _show(review.describe_release(study, screened, policy))
    _show(review.describe_budget(study, entries, policy))
    return screened


def _show(lines: Iterable[str]) -> None:
    """The coordinator wrote the study, and must not be able to redraw the screen on which it is approved."""
    from fedrobust.public.text import printable

    for line in lines:
        print(printable(line), flush=True)


def _ask(question: str) -> None:
    # Polars' handler has the system resume a read after Ctrl-C. Setting Python's again undoes that.
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
    try:
        if typer.confirm(question, err=True):
            return
    except typer.Abort:
        pass
    raise InputError("not approved; nothing has changed")
