"""A study's columns, read from a table for every row: before any row is left out."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, cached_property

import numpy as np
import polars as pl

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.errors import InputError
from fedrobust.public.settings import suggest
from fedrobust.public.study import Study
from fedrobust.tables.cells import filled_text
from fedrobust.tables.labels import read_levels, read_people, read_sites
from fedrobust.tables.lags import Timeline
from fedrobust.tables.numbers import convert, decimal_marks, has_marks_in_doubt, is_number, read_numbers
from fedrobust.tables.reading import Reading, setting
from fedrobust.tables.sources import Source, open_table
from fedrobust.tables.table import Hints
from fedrobust.tables.times import ZONE_FIX, holds_timestamps, read_timestamps

log = logging.getLogger(__name__)


class Values:
    """NaN, or −1 for people and sites, stands for a missing value."""

    def __init__(
        self, study: Study, source: Source, reading: Reading | None, *, fitting: bool, site_column: str | None = None
    ) -> None:
        self._study, self._reading, self._site_column = study, reading or Reading(), site_column
        self._sources = {name: study.columns[name].source or name for name in study.inputs}
        has_lags = any(study.columns[name].source for name in study.inputs)
        extras = [study.outcome] * fitting + [study.person, study.time] * (fitting or has_lags) + [site_column]
        names = [name for name in dict.fromkeys([*extras, *self._sources.values()]) if name is not None]
        labels = {study.person, site_column, *(self._sources[n] for n in study.inputs if study.columns[n].levels)}
        self._numeric = [name for name in names if name not in labels]
        self._cells = self._read(source, names)
        self._marks: set[str] = set()
        if any(has_marks_in_doubt(self._cells[name]) for name in self._numeric):
            self._marks = decimal_marks(self._cells[name] for name in self._numeric)
        self.count = len(self._cells[names[0]])
        self._zone_assumed = False

    def _read(self, source: Source, names: Sequence[str]) -> dict[str, pl.Series]:
        reading, study = self._reading, self._study
        known = [n for n in (*study.columns, *names, study.person, study.time) if n is not None]
        for name in reading.columns:
            if name not in known and (close := suggest(name, known)).startswith("did you mean"):
                log.warning("The reading file's columns.%s is not in the study; %s", name, close)
        self.table = open_table(source, [reading.header(name) for name in names], reading)
        taken = {reading.header(name) for name in known}
        positions = {name: self.table.find(name, reading.header(name), taken) for name in names}
        hints: Hints = {
            at: "number" if name in self._numeric else "label"
            for name, at in positions.items()
            if [*positions.values()].count(at) == 1 and not (name == study.time and reading.date_format)
        }
        distinct = sorted(set(positions.values()))
        columns = dict(zip(distinct, self.table.read(distinct, hints), strict=True))
        return {name: columns[at] for name, at in positions.items()}

    def _numbers(self, name: str) -> Floats:
        unit = self._study.columns[name].unit if name in self._study.columns else ""
        return read_numbers(name, self._cells[name], self._reading, self._marks, self.table.usual_decimal, unit)

    def outcome(self) -> Floats:
        name = self._study.outcome
        yes_or_no = InputError(
            f"column {name!r} is a yes/no outcome, and this is regression for a continuous outcome; "
            "choose a measured quantity, or use logistic regression"
        )
        try:
            values = self._numbers(name)
        except InputError:
            words = filled_text(name, self._cells[name], self._reading.markers(name)).drop_nulls()
            if words.str.to_lowercase().n_unique() <= 2 and not words.str.contains(r"\d").any():
                raise yes_or_no from None
            raise
        zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
        if zeros + ones and zeros + ones == np.count_nonzero(~np.isnan(values)):
            cells = self._cells[name]
            spelled = cells.dtype == pl.Boolean or (cells.dtype == pl.String and not is_number(cells).any())
            if spelled or (zeros and ones):
                raise yes_or_no
        twos = np.count_nonzero(values == 2)
        if ones and twos and ones + twos == np.count_nonzero(~np.isnan(values)):
            raise yes_or_no
        return convert(name, values, self._reading)

    @cached_property
    def person(self) -> Ints | None:
        name = self._study.person
        return None if name is None else read_people(name, self._cells[name], self._reading)

    @cached_property
    def sites(self) -> tuple[list[str], Ints] | None:
        name = self._site_column
        return None if name is None else read_sites(name, self._cells[name], self._reading)

    @cached_property
    def _timestamps(self) -> bool:
        name = self._study.time
        return name is not None and holds_timestamps(name, self._cells[name], self._reading)

    @cached_property
    def time(self) -> Floats | None:
        if (name := self._study.time) is None:
            return None
        if not self._timestamps:
            return convert(name, self._numbers(name), self._reading)
        if self._reading.column(name).converts:
            raise InputError(f"column {name!r} holds timestamps; remove its factor and offset from the reading file")
        seconds, self._zone_assumed = read_timestamps(name, self._cells[name], self._reading)
        return seconds

    def input(self, name: str) -> Floats:
        """In the study's units, but not yet held to its range."""
        column, source = self._study.columns[name], self._sources[name]
        if column.levels:
            values = read_levels(source, self._cells[source], column.levels, self._reading)
        elif source == self._study.time and self.time is not None:
            values = self.time
        else:
            values = convert(source, self._numbers(source), self._reading)
        if column.lag is None or self.time is None:
            return values
        if isinstance(column.lag, str) != self._timestamps and not np.isnan(self.time).all():
            holds, write = (
                ("timestamps", 'a duration such as "24h"') if self._timestamps else ("numbers", "a number in its units")
            )
            raise InputError(
                f"columns.{name}.lag is {column.lag!r}, but column {self._study.time!r} holds {holds}; write {write}"
                + ("" if self._timestamps else ", or if they are dates, " + setting('date_format = "%Y%m%d" or "%s"'))
            )
        return self._timeline.lag(values, column)

    @cached_property
    def _timeline(self) -> Timeline:
        assert self.time is not None
        person = np.zeros(self.count, np.int64) if self.person is None else self.person
        if self.sites is not None:
            names, site = self.sites
            person = np.where((person < 0) | (site < 0), -1, person.astype(np.int64) * len(names) + site)
        single_precision = self._cells[str(self._study.time)].dtype == pl.Float32
        timeline = Timeline(person, self.time, single_precision=single_precision, strict=bool(self._study.privacy))
        if self._zone_assumed:
            _check_for_a_repeated_hour(str(self._study.time), timeline.repeated_times)
        return timeline


def _check_for_a_repeated_hour(name: str, repeated: Floats) -> None:
    """Times that repeat only in the small hours of a Sunday in autumn, north or south, are a clock set back."""
    moments = pl.from_epoch(pl.Series(repeated).cast(pl.Int64)).dt
    suspect = (moments.weekday() == 7) & (moments.hour() < 4) & moments.month().is_in([4, 10, 11])
    if len(repeated) and suspect.all():
        moment = datetime.fromtimestamp(repeated[0], UTC)
        raise InputError(f"column {name!r} has {moment:%Y-%m-%d %H:%M} twice, as when the clocks go back; {ZONE_FIX}")
    _say_that_utc_is_assumed(name)


@cache  # once, not for each of a thousand sites
def _say_that_utc_is_assumed(name: str) -> None:
    log.warning("Column %r has no time zone and is read as UTC. If its clock changes in summer, %s", name, ZONE_FIX)
