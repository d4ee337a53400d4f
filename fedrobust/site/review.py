"""What an operator reads before approving a study, as lines of plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedrobust.public.evidence import disclosures
from fedrobust.public.release import max_file_bytes
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study, term_name
from fedrobust.site.consent import changed_sites, same_analysis
from fedrobust.site.ledger import Entry, budget_used, study_label
from fedrobust.site.policy import Policy
from fedrobust.site.risks import risks
from fedrobust.tables.rows import Rows


def describe_study(study: Study) -> Iterator[str]:
    yield f"Study {study_label(study)}"
    yield f"  {study.outcome} by {', '.join(map(term_name, study.terms))}"


def describe_reading(study: Study, rows: Rows) -> Iterator[str]:
    """Enough of each column to notice a wrong unit or a wrong column."""
    yield "What is read"
    yield f"  {_size(study, rows)}"
    if not len(rows):
        return
    for name, values in zip((study.outcome, *study.inputs), (rows.outcome, *rows.inputs), strict=True):
        column = study.columns[name]
        if column.levels:
            counts = np.bincount(values.astype(int), minlength=len(column.levels))
            shares = (f"{level!r} in {count:,} rows" for level, count in zip(column.levels, counts, strict=True))
            yield f"  {name}: {', '.join(shares)}"
        else:
            low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
            yield f"  {name}: median {median:.4g} {column.unit}".rstrip() + f", middle half {low:.4g} to {high:.4g}"
    if rows.clipped:
        yield f"  {rows.clipped:,} values of {study.outcome} are outside its range, and count as the nearest end"


def describe_release(study: Study, screened: Rows, policy: Policy) -> Iterator[str]:
    yield "What is left out"
    yield from [f"  {n:,} rows: {cause}" for cause, n in screened.left_out.most_common() if n] or ["  Nothing"]
    yield f"  The fit uses {_size(study, screened)}"
    yield "What would be sent"
    yield from (f"  {sentence}" for sentence in disclosures(study))
    yield f"  It is sent once, about {max_file_bytes(study) / 1000:,.0f} kB in all."
    aside = ", except where it says otherwise above" if study.shares_clock or study.model.site_curves else ""
    yield f"  It is masked, so the coordinator can read only the sum over all sites{aside}."
    yield "  No row, id or error text is sent."
    yield "Risks"
    yield from (f"  {sentence}" for sentence in risks(study, screened, policy))


def describe_history(study: Study, entries: Sequence[Entry]) -> Iterator[str]:
    released = [entry for entry in entries if entry.released]
    yield "What this site has released before"
    if not released:
        yield "  Nothing"
    for entry in released:
        yield f"  {entry.released}  {study_label(entry.study)}"
        if entry.study.hash == study.hash:
            yield "    This very study. That release is repeated as it was made, whatever is said above."
        elif changed := changed_sites(entry.study, study):
            yield f"    Since then: {', '.join(sorted(changed.values()))}."
            yield "    Where two studies overlap, the difference of their sums describes those sites."
        elif same_analysis(entry.study, study) and not (study.privacy or entry.study.privacy):
            yield "    The same analysis. Two sums can show what changed in the data, even one person's rows."
            yield "    Each further answer also wears down the noise, and so takes a higher revision and your consent."


def describe_budget(study: Study | None, entries: Sequence[Entry], policy: Policy) -> Iterator[str]:
    """What private studies have used, and would use with `study`. Nothing if there are none."""
    released = [entry.study for entry in entries if entry.released]
    if not (study.privacy if study else any(earlier.privacy for earlier in released)):
        return
    yield f"Privacy budget: ε = {policy.epsilon_budget:g} at δ = {policy.delta_budget:g}"
    further = f"; with this study, ε = {budget_used(entries, policy, study):.3g}" if study else ""
    yield f"  Used so far: ε = {budget_used(entries, policy):.3g}{further}"
    if not all(earlier.privacy for earlier in released):
        yield "  This site has also answered studies without [privacy]. No budget covers what those disclose."


def describe_peers(roster: Roster, site: str) -> Iterator[str]:
    yield "Fingerprints"
    width = max(map(len, roster.names))
    for name, keys in roster.keys.items():
        yield f"  {name:{width}}  {keys.fingerprint}" + ("  (this site)" if name == site else "")
    yield "  Whoever holds the other sites' keys can unmask this one."
    yield "  Confirm each fingerprint with that site's operator, not through the coordinator."


def _size(study: Study, rows: Rows) -> str:
    return f"{len(rows):,} rows" + (f" of {rows.people:,} people" if study.person else "")
