"""Files and frames into usable rows."""

import logging
from collections import Counter

import numpy as np

from fedrobust.public.arrays import Flags, Floats, Ints
from fedrobust.public.errors import InputError
from fedrobust.public.study import Study
from fedrobust.tables.reading import Reading, column_setting
from fedrobust.tables.rows import Rows
from fedrobust.tables.sources import Source, describe, reporting, site_name
from fedrobust.tables.values import Values

__all__ = ["Source", "load_inputs", "load_rows", "load_sites", "site_name"]

log = logging.getLogger(__name__)

# One of many sites can have most of a column out of range by chance. It takes this many rows to blame the units.
_ROWS_IF_MOST, _ROWS_IF_ALL = 20, 5


def load_rows(study: Study, source: Source, *, site: str, reading: Reading | None = None) -> Rows:
    """One site's usable rows, in the order of the file."""
    with reporting(f"site {site}"):
        screened = _Screened(study, Values(study, source, reading, fitting=True))
        return screened.rows()


def load_sites(study: Study, source: Source, site_column: str, *, reading: Reading | None = None) -> dict[str, Rows]:
    """Each value of a column as a site, in the order of their names."""
    with reporting(describe(source)):
        values = Values(study, source, reading, fitting=True, site_column=site_column)
        assert values.sites is not None
        names, site = values.sites
        screened = _Screened(study, values)
        del values
        order = np.argsort(site.astype(np.int16), kind="stable")
        nameless, *parts = np.split(order, np.cumsum(np.bincount(site + 1, minlength=len(names) + 1))[:-1])
        if len(nameless):
            log.warning("%d rows belong to no site and are left out: %s is missing", len(nameless), site_column)
        return {name: screened.site_rows(name, part) for name, part in zip(names, parts, strict=True)}


def load_inputs(study: Study, source: Source, *, reading: Reading | None = None) -> Floats:
    """One line per input and one column per data row, with NaN where a value is missing or out of range."""
    with reporting(describe(source)):
        return inputs_in_range(study, Values(study, source, reading, fitting=False))


def inputs_in_range(study: Study, values: Values) -> Floats:
    inputs = np.empty((len(study.inputs), values.count))
    for line, name in zip(inputs, study.inputs, strict=True):
        line[:] = values.input(name)
        outside = _outside(study, name, line)
        if _is_most(outside, line):
            log.warning("%s", _mostly_outside(study, name, line))
        line[outside] = np.nan
    return inputs


class _Screened:
    """Every row of a table, with the first cause, if any, for leaving it out."""

    def __init__(self, study: Study, values: Values) -> None:
        self._study = study
        self._outcome = values.outcome()
        self._person, self._time = values.person, values.time
        self._inputs = [values.input(name) for name in study.inputs]
        self._causes = [""]
        self._cause = np.zeros(values.count, np.uint16)
        if self._person is not None:
            self._leave_out(self._person < 0, f"{study.person} is missing")
        if self._time is not None:
            self._leave_out(np.isnan(self._time), f"{study.time} is missing")
        self._leave_out(np.isnan(self._outcome), f"{study.outcome} is missing")
        self._strays: dict[str, Floats] = {}  # the columns with any value out of range
        self._check_range(study.outcome, self._outcome)
        for name, line in zip(study.inputs, self._inputs, strict=True):
            self._leave_out(np.isnan(line), f"{name} is missing")
            self._leave_out(self._check_range(name, line), f"{name} is outside {_range_in_words(study, name)}")

    def _leave_out(self, flags: Flags, cause: str) -> None:
        if flags.any():
            self._cause[flags & (self._cause == 0)] = len(self._causes)
            self._causes.append(cause)

    def _check_range(self, name: str, line: Floats) -> Flags:
        outside = _outside(self._study, name, line)
        if outside.any():
            self._strays[name] = line
        return outside

    def rows(self) -> Rows:
        for name, line in self._strays.items():
            if _is_most(_outside(self._study, name, line), line):
                raise InputError(_mostly_outside(self._study, name, line))
        self._strays.clear()
        kept = self._cause == 0
        which = slice(None) if kept.all() else kept
        inputs = np.empty((len(self._inputs), np.count_nonzero(kept)))
        for line in inputs:
            line[:] = self._inputs.pop(0)[which]  # frees each column as it goes
        return self._rows(inputs, which, None if self._person is None else self._person[which], self._cause[~kept])

    def site_rows(self, site: str, part: Ints) -> Rows:
        for name, whole in self._strays.items():
            line = whole[part]
            outside = _outside(self._study, name, line)
            enough = _ROWS_IF_ALL if (outside | np.isnan(line)).all() else _ROWS_IF_MOST
            if not _is_most(outside, line) or outside.sum() < enough:
                continue
            if name == self._study.outcome or np.ptp(line[outside]) > 0:  # not one patient's age on every row
                raise InputError(f"site {site}: {_mostly_outside(self._study, name, line)}")
        cause = self._cause[part]
        kept, person = part[cause == 0], None
        if self._person is not None:  # numbered as if the site had a file of its own
            ids = np.unique(self._person[part])
            person = np.searchsorted(ids[ids >= 0], self._person[kept]).astype(np.int32)
        return self._rows(np.array([line[kept] for line in self._inputs]), kept, person, cause[cause > 0])

    def _rows(self, inputs: Floats, which: Flags | Ints | slice, person: Ints | None, causes: Ints) -> Rows:
        outcome = np.require(self._outcome[which], requirements="O")  # a copy, never a view of the caller's frame
        clipped = int(np.count_nonzero(_outside(self._study, self._study.outcome, outcome)))
        left_out: Counter[str] = Counter()
        for cause, count in zip(self._causes, np.bincount(causes).tolist(), strict=False):
            left_out[cause] += count
        return Rows(
            inputs,
            np.clip(outcome, *self._study.columns[self._study.outcome].ends, out=outcome),
            person,
            None if self._time is None else np.require(self._time[which], requirements="O"),
            +left_out,
            clipped,
        )


def _outside(study: Study, name: str, line: Floats) -> Flags:
    low, high = study.columns[name].ends
    return (line < low) | (line > high)


def _is_most(outside: Flags, line: Floats) -> bool:
    return bool(2 * np.count_nonzero(outside) > np.count_nonzero(~np.isnan(line)))


def _range_in_words(study: Study, name: str) -> str:
    return "{:.12g} to {:.12g}".format(*study.columns[name].ends)


def _mostly_outside(study: Study, name: str, line: Floats) -> str:
    column = study.columns[name]
    return (
        f"most of column {name!r} is outside its range of {f'{_range_in_words(study, name)} {column.unit}'.strip()} "
        f"(its median is {np.nanmedian(line):.4g}); widen the range or, if the unit differs, "
        + column_setting(column.source or name, "factor = ..., offset = ...")
    )
