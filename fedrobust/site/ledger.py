"""What a site has approved, released and withdrawn from.

Every change is one SQLite transaction that holds the file's write lock from its first read. So the rules below hold
through crashes, and between processes that share the folder.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from fedrobust.public.errors import InputError, Reason, Refusal
from fedrobust.public.evidence import takes_noise
from fedrobust.public.noise import epsilon_spent
from fedrobust.public.release import Release
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study
from fedrobust.site.consent import Consent, changed_sites, lacking_consent, same_analysis
from fedrobust.site.policy import Policy

FORMAT = 1
_LOCK_WAIT_SECONDS = 30
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE approvals (hash TEXT PRIMARY KEY, study TEXT, data TEXT, rows_digest TEXT, accepted TEXT, time TEXT);
CREATE TABLE releases (hash TEXT PRIMARY KEY, time TEXT, content BLOB);
CREATE TABLE withdrawals (hash TEXT PRIMARY KEY, time TEXT);
CREATE TABLE consents (content BLOB PRIMARY KEY);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Approval:
    study: Study
    data: Path
    rows_digest: str  # of the rows that the operator saw, and of whether they get noise
    accepted: frozenset[str] = frozenset()  # hashes of near-identical studies that the operator would answer it beside


@dataclass(frozen=True)
class Entry:
    """An approved study, with the time of each step that it has reached."""

    study: Study
    rows_digest: str
    approved: str
    released: str | None
    withdrawn: str | None


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        self._path.touch(0o600)
        if not self._path.stat().st_size:
            with closing(sqlite3.connect(self._path)) as database:
                database.executescript(_SCHEMA)

    def entries(self) -> list[Entry]:
        with self._transaction() as database:
            return _entries(database)

    def approval(self, study_hash: str) -> Approval:
        with self._transaction() as database:
            _check_not_withdrawn(database, study_hash)
            return _approval(database, study_hash)

    def release(self, study_hash: str) -> Release | None:
        with self._transaction() as database:
            return _release(database, study_hash)

    def check_approvable(self, approval: Approval, consents: Iterable[Consent], policy: Policy) -> None:
        with self._transaction() as database:
            _check_approvable(database, approval, consents, policy)

    def approve(self, approval: Approval, consents: list[Consent], policy: Policy) -> None:
        study, accepted = approval.study, " ".join(sorted(approval.accepted))
        with self._transaction() as database:
            _check_approvable(database, approval, consents, policy)
            database.executemany("INSERT OR IGNORE INTO consents VALUES (?)", [[one.to_bytes()] for one in consents])
            database.execute(
                "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, ?, ?)",
                (study.hash, json.dumps(study.to_dict()), str(approval.data), approval.rows_digest, accepted, now()),
            )

    def keep_first(self, approval: Approval, release: Release, policy: Policy) -> Release:
        """The study's one release: this one, unless another process was quicker."""
        with self._transaction() as database:
            if first := _release(database, release.study):
                return first
            if _approval(database, release.study).rows_digest != approval.rows_digest:
                raise Refusal(Reason.DATA_CHANGED, "other rows were approved during the fit")
            _check_approvable(database, approval, (), policy)
            database.execute("INSERT INTO releases VALUES (?, ?, ?)", (release.study, now(), release.to_bytes()))
        return release

    def withdraw(self, study_hash: str) -> bool:
        """Bars a release for good. False if there is one already."""
        with self._transaction() as database:
            if _release(database, study_hash):
                return False
            database.execute("INSERT OR IGNORE INTO withdrawals VALUES (?, ?)", (study_hash, now()))
        return True

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        address = f"{self._path.resolve().as_uri()}?mode=rw"  # a lost ledger must not come back empty
        try:
            with closing(sqlite3.connect(address, _LOCK_WAIT_SECONDS, uri=True)) as database, database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE")
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                    raise sqlite3.DatabaseError(f"it is in format {version}, not {FORMAT}")
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"cannot use {self._path}: {error}. If it is lost or damaged, this site cannot know what it has "
                "released, and needs a new folder with new keys"
            ) from None


def study_label(study: Study) -> str:
    return f"{study.hash[:12]} {study.title or study.outcome!r}, revision {study.revision}"


def near_identical(approval: Approval, entries: Iterable[Entry]) -> list[Study]:
    """The answered studies whose sums, set beside this one's, could show the rows that differ or average out noise."""
    study = approval.study

    def tells_more(earlier: Entry) -> bool:
        # Under another roster, the sites added or dropped have signed for the repeat.
        repeat = takes_noise(study) and earlier.study.hash != study.hash and not changed_sites(earlier.study, study)
        return repeat or earlier.rows_digest != approval.rows_digest

    return [
        entry.study
        for entry in entries
        if entry.released
        and not (study.privacy or entry.study.privacy)
        and same_analysis(entry.study, study)
        and tells_more(entry)
    ]


def budget_used(entries: Iterable[Entry], policy: Policy, further: Study | None = None) -> float:
    """The ε, at the policy's δ, of all private releases so far, and of a `further` one."""
    studies = {entry.study for entry in entries if entry.released} | ({further} if further else set())
    return epsilon_spent([study.privacy for study in studies if study.privacy], policy.delta_budget)


def check_budget(study: Study, entries: Sequence[Entry], policy: Policy) -> None:
    """Refuses a new private release that would pass the budget. Repeating one is free."""
    if not study.privacy or any(entry.released and entry.study.hash == study.hash for entry in entries):
        return
    if (used := budget_used(entries, policy, study)) > policy.epsilon_budget:
        digits = 3 if float(f"{used:.3g}") > policy.epsilon_budget else 8  # or it would seem to be within the budget
        raise Refusal(
            Reason.OVER_BUDGET,
            f"with it, this site's releases would come to ε = {used:.{digits}g} at δ = {policy.delta_budget:g}, "
            f"and epsilon_budget in its policy is {policy.epsilon_budget:g}",
        )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _entries(database: sqlite3.Connection) -> list[Entry]:
    found = database.execute(
        "SELECT study, rows_digest, approvals.time, releases.time, withdrawals.time FROM approvals "
        "LEFT JOIN releases USING (hash) LEFT JOIN withdrawals USING (hash) ORDER BY approvals.rowid"
    )
    return [Entry(Study.from_dict(json.loads(study)), *facts) for study, *facts in found]


def _approval(database: sqlite3.Connection, study_hash: str) -> Approval:
    query = "SELECT study, data, rows_digest, accepted FROM approvals WHERE hash = ?"
    found = database.execute(query, [study_hash]).fetchone()
    if not found:
        raise Refusal(Reason.NOT_APPROVED, "any edit to a study, its roster included, needs `fedrobust site approve`")
    return Approval(Study.from_dict(json.loads(found[0])), Path(found[1]), found[2], frozenset(found[3].split()))


def _release(database: sqlite3.Connection, study_hash: str) -> Release | None:
    found = database.execute("SELECT content FROM releases WHERE hash = ?", [study_hash]).fetchone()
    return Release.from_bytes(found[0]) if found else None


def _check_not_withdrawn(database: sqlite3.Connection, study_hash: str) -> None:
    if database.execute("SELECT 1 FROM withdrawals WHERE hash = ?", [study_hash]).fetchone():
        raise Refusal(Reason.WITHDRAWN, "joining again takes a higher revision, and perhaps `fedrobust site consent`")


def _check_approvable(
    database: sqlite3.Connection, approval: Approval, offered: Iterable[Consent], policy: Policy
) -> None:
    study = approval.study
    _check_not_withdrawn(database, study.hash)
    released = [entry for entry in _entries(database) if entry.released]
    if any(entry.study.hash == study.hash for entry in released):
        if _approval(database, study.hash).rows_digest != approval.rows_digest:
            raise InputError(
                "this site has answered this study from other rows or with another add_noise, and a study gets one "
                "answer; for a new one, ask the coordinator to raise the study's revision"
            )
        return
    stored = [Consent.model_validate_json(content) for (content,) in database.execute("SELECT content FROM consents")]
    consents, roster = [*stored, *offered], Roster(study)
    needed = [
        f"\n  {', '.join(lacking)}, for study {study_label(entry.study)}"
        for entry in released
        if (lacking := lacking_consent(entry.study, roster, consents))
    ]
    if needed:
        raise Refusal(
            Reason.NEEDS_CONSENT,
            "this site has answered the same analysis. Give `site approve` a --consent file for each line below: from "
            "`fedrobust site withdraw` at a dropped site that has not answered that study, else from "
            f"`fedrobust site consent`.{''.join(needed)}",
        )
    _check_near_identical(approval, released)
    check_budget(study, released, policy)


def _check_near_identical(approval: Approval, released: list[Entry]) -> None:
    for earlier in near_identical(approval, released):
        if approval.study.revision <= earlier.revision:
            remedy = f"ask the coordinator to add [privacy], or to raise the revision above {earlier.revision}"
        elif earlier.hash not in approval.accepted:
            remedy = "accept that in `fedrobust site approve`"
        else:
            continue
        raise Refusal(
            Reason.NEAR_IDENTICAL,
            f"set beside study {earlier.hash[:12]}, this one could show any people whose rows differ, and would wear "
            f"down the noise; if it is needed, {remedy}",
        )
