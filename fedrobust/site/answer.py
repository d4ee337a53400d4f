"""A deployed site's decisions: to approve a study, to answer it, or to stand aside."""

import hashlib
from pathlib import Path

import numpy as np

from fedrobust.public.errors import InputError, Reason, Refusal, reason_for
from fedrobust.public.release import Release
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study
from fedrobust.site.consent import Consent, changed_sites
from fedrobust.site.disclosure import screen
from fedrobust.site.folder import SiteFolder
from fedrobust.site.ledger import Approval
from fedrobust.site.masks import seal
from fedrobust.site.measure import measure
from fedrobust.site.policy import Policy
from fedrobust.tables.load import load_rows
from fedrobust.tables.reading import Reading
from fedrobust.tables.rows import Rows


def read_rows(folder: SiteFolder, study: Study, data: Path) -> Rows:
    reading = Reading.load(folder.reading_file) if folder.reading_file.exists() else None
    return load_rows(study, data, site=folder.name, reading=reading)


def unseen_approval(folder: SiteFolder, study: Study, data: Path) -> Approval:
    """A draft for a site with no operator to show it to."""
    policy = folder.policy
    return draft_approval(study, data, screen(study, read_rows(folder, study, data), policy), policy)


def draft_approval(study: Study, data: Path, screened: Rows, policy: Policy) -> Approval:
    return Approval(study, data.absolute(), _digest(screened, policy.adds_noise(study)))


def approve(folder: SiteFolder, approval: Approval, consents: list[Consent]) -> None:
    folder.roster(approval.study)
    study, policy = approval.study, folder.policy
    folder.ledger.approve(approval, consents, policy)
    noise = bool(study.privacy) or policy.adds_noise(study)
    folder.log("approved", study=study.hash, title=study.title, data=str(approval.data), noise=noise)


def answer(folder: SiteFolder, study_hash: str) -> Release:
    """The site's one release for an approved study. It is in the ledger and the log before it is returned."""
    event, approval, policy = "repeated", folder.ledger.approval(study_hash), folder.policy
    policy.check(approval.study)  # a stored release may never have arrived
    if (release := folder.ledger.release(study_hash)) is None:
        fresh = _fit_and_seal(folder, approval, policy)
        # Read again, since the operator may have lowered the budget during the fit.
        if (release := folder.ledger.keep_first(approval, fresh, folder.policy)) is fresh:
            event = "released"
    content = release.to_bytes()
    folder.log(event, study=study_hash, bytes=len(content), sha256=hashlib.sha256(content).hexdigest())
    return release


def log_refusal(folder: SiteFolder, error: Exception) -> None:
    folder.log("refused", sent=reason_for(error), cause=f"{type(error).__name__}: {error}")


def withdraw(folder: SiteFolder, study: Study) -> Consent:
    """Bars a release for the study, so that its sum can never be formed, and signs for that."""
    folder.roster(study)
    if not folder.ledger.withdraw(study.hash):
        raise InputError(
            "this site has released for this study, so the coordinator may hold its sum, and a second sum without "
            "this site would show this site's own table; to allow that even so, see `fedrobust site consent --help`"
        )
    folder.log("withdrew", study=study.hash)
    return Consent.sign(folder.keys, study, None)


def consent(folder: SiteFolder, first: Study, second: Study) -> Consent:
    """Signs that this site accepts being the difference between two sums."""
    roster = Roster.for_deployment(second)
    if folder.keys.public.text not in changed_sites(first, second):
        raise InputError(f"{folder.name} is neither added nor dropped between these studies, so it need not consent")
    folder.ledger.withdraw(first.hash)
    folder.log("consented", study=first.hash, next_study=second.hash)
    return Consent.sign(folder.keys, first, roster)


def _fit_and_seal(folder: SiteFolder, approval: Approval, policy: Policy) -> Release:
    study = approval.study
    roster = folder.roster(study)
    try:
        rows = screen(study, read_rows(folder, study, approval.data), policy)
    except Refusal:
        raise
    except InputError as error:
        raise Refusal(Reason.UNREADABLE_DATA, str(error)) from error
    if _digest(rows, policy.adds_noise(study)) != approval.rows_digest:
        raise Refusal(Reason.DATA_CHANGED, "run `fedrobust site approve` again")
    evidence = measure(study, rows, policy, folder.keys.seed(study.hash), folder.name)
    return seal(evidence, roster, folder.name, folder.keys)


def _digest(rows: Rows, noise: bool) -> str:
    """Pins the noise too, since the risks that the operator accepted depend on it."""
    digest = hashlib.sha256(f"{rows.left_out.total()} {noise}".encode())
    for values in (rows.inputs, rows.outcome, rows.person, rows.time):
        if values is not None:
            digest.update(np.ascontiguousarray(values, dtype="<f8").data)
    return digest.hexdigest()
