"""Checking releases as they arrive, and adding them up."""

from collections.abc import Iterable
from pathlib import Path

from fedrobust.public import fixed_point
from fedrobust.public.errors import InputError
from fedrobust.public.evidence import Evidence, table_shape
from fedrobust.public.release import Release, max_file_bytes, value_counts
from fedrobust.public.roster import Roster
from fedrobust.public.storage import read_start


class Collector:
    """The running sum of a study's releases. It keeps no single release."""

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self._table, self._totals = map(fixed_point.zeros, value_counts(roster.study))
        self._heard: set[str] = set()

    def add(self, release: Release) -> None:
        release.check(self.roster)
        if release.site in self._heard:
            raise InputError(f"it is a second release from {release.site}")
        self._heard.add(release.site)
        fixed_point.add(self._table, fixed_point.from_bytes(release.table))
        fixed_point.add(self._totals, fixed_point.from_bytes(release.totals))

    def total(self) -> Evidence:
        if missing := [name for name in self.roster.names if name not in self._heard]:
            raise InputError(f"no release from {', '.join(missing)}; the masks cancel only in the sum of all sites")
        if self._totals[-1].any():
            raise InputError("the masks did not cancel; check that every site runs the same version of fedrobust")
        table = fixed_point.decode(self._table).reshape(table_shape(self.roster.study))
        return Evidence(table, fixed_point.decode(self._totals[:-1]))


def collect_files(roster: Roster, paths: Iterable[Path]) -> Evidence:
    collector, problems = Collector(roster), []
    for path in paths:
        content = read_start(path, max_file_bytes(roster.study) + 1)
        try:
            collector.add(Release.from_bytes(content))
        except InputError as error:
            problems.append(f"{path}: {error}")
    if problems:
        raise InputError("\n  ".join(problems))
    return collector.total()
