"""Drafting a study from a file. A study is shared, so the draft shows only what several people have in common."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.errors import InputError
from fedrobust.tables.cells import filled_text
from fedrobust.tables.labels import read_people, spelling
from fedrobust.tables.numbers import AmbiguousMark, convert, decimal_marks, is_number, read_numbers
from fedrobust.tables.reading import Reading
from fedrobust.tables.sources import Source, describe, open_table, reporting
from fedrobust.tables.times import holds_timestamps, read_timestamps

MIN_PEOPLE = 5  # behind a level, and at or beyond each value from which a range is rounded
_MAX_LEVELS = 20
_MAX_LEVELS_WITHOUT_PERSON = 4  # any more might be the names of people
_MAX_TERMS = 5
_PERSON_WORDS = ("patient", "person", "subject", "participant", "mrn", "pid", "stay", "encounter", "admission", "case")
_ID_WORDS = {"id", "uuid", "nr", "no", "number", "name", "surname", "record", "recordid", "ssn", "zip", "postcode"}
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "t", "minute", "minutes", "hour", "hours", "day", "days"}
_PERIOD_STEPS = {"1y": 31_557_600, "1mo": 2_629_800, "1d": 86_400, "1h": 3600, "1m": 60, "1s": 0}


@dataclass(frozen=True)
class _Entry:
    """What can be said of one column."""

    ends: tuple[float, float] | None = None
    levels: tuple[str, ...] = ()
    note: str = ""  # why it is not made a term
    filled: float = 0  # the share of rows with a value


class _Columns:
    """A table's columns under the study's names."""

    def __init__(self, source: Source, reading: Reading, wanted: list[str]) -> None:
        self._reading = reading
        renamed = [name for name, how in reading.columns.items() if how.name]
        self._table = table = open_table(source, [reading.header(name) for name in wanted + renamed], reading)
        names = [name.strip() for name in table.header]
        for name in wanted + renamed:
            names[table.find(name, reading.header(name), ())] = name
        if not wanted and 2 * is_number(pl.Series(names, dtype=pl.String)).sum() > len(names):
            raise InputError("the first row holds numbers; add a header row that names the columns")
        counts = Counter(names)
        self.cells = {
            name: cells for name, cells in zip(names, table.read_all(), strict=True) if name and counts[name] == 1
        }
        if not any(len(cells) for cells in self.cells.values()):
            raise InputError("there are no rows to draft a study from")
        self._marks = decimal_marks(self.cells.values())

    def numbers(self, name: str) -> Floats:
        values = read_numbers(name, self.cells[name], self._reading, self._marks, self._table.usual_decimal)
        return convert(name, values, self._reading)

    def is_dated(self, name: str) -> bool:
        cells = self.cells[name]
        by_sight = self._reading.model_copy(update={"date_format": None})
        return not cells.dtype.is_nested() and holds_timestamps(name, cells, by_sight)

    def time(self, name: str) -> tuple[Floats, bool]:
        if dated := holds_timestamps(name, self.cells[name], self._reading):
            return read_timestamps(name, self.cells[name], self._reading)[0], dated
        return self.numbers(name), dated


def draft_study(
    source: Source,
    *,
    reading: Reading | None = None,
    outcome: str | None = None,
    person: str | None = None,
    time: str | None = None,
) -> str:
    """A study as TOML. Whatever is not given is guessed, or marked FILL IN."""
    reading = reading or Reading()
    with reporting(describe(source)):
        columns = _Columns(source, reading, [name for name in (outcome, person, time) if name])
        free = [name for name in columns.cells if name not in (outcome, time)]
        person = person or _guess_person(free)
        people = read_people(person, columns.cells[person], reading) if person else None
        time = time or _guess_time(columns, [name for name in free if name != person], people)
        clock = columns.time(time) if time else None
        entries = {
            name: _describe(columns, name, people, reading, is_outcome=name == outcome)
            for name in columns.cells
            if name not in (person, time) or name == outcome
        }
    measured = [name for name, entry in entries.items() if entry.ends]
    chosen = outcome or max(reversed(measured), key=lambda name: round(entries[name].filled, 1), default=None)
    if chosen and (ends := entries[chosen].ends):
        entries[chosen] = replace(entries[chosen], ends=_round_range(*ends, margin=0.5))
    usable = [name for name, entry in entries.items() if name != chosen and not entry.note]
    terms = ", ".join(map(_quote, usable[:_MAX_TERMS]))
    lines = [
        "# A draft. Check each line, and widen the ranges to suit every site.",
        'title = ""',
        f"outcome = {_quote(chosen)}" + ("" if outcome else "  # a guess")
        if chosen
        else '# FILL IN: outcome = "<column>", a measured quantity with a range under [columns]',
        f"terms = [{terms}]  # a guess" if terms else '# FILL IN: terms = ["<column>"], each listed under [columns]',
        *_dependence(person, time, clock),
        "",
        "[columns]",
        *(_column_line(name, entry, needed=name == chosen) for name, entry in entries.items()),
    ]
    return "\n".join(lines) + "\n"


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+\d*", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()))


def _guess_person(names: list[str]) -> str | None:
    """The likeliest of the names that say person and nothing else, as `patient_id` does and `patient_age` does not."""
    for word in (*_PERSON_WORDS, "recordid", "id"):
        for name in names:
            if (rest := _words(name) - _ID_WORDS or _words(name) - {"record"}) and rest <= {word, f"{word}id"}:
                return name
    return None


def _guess_time(columns: _Columns, names: list[str], people: Ints | None) -> str | None:
    """A column that tells one person's rows apart, as the hour of the day or a date of birth does not."""
    dated = [name for name in names if columns.is_dated(name)]
    for name in dated + [name for name in names if _words(name) & _TIME_WORDS]:
        cells = pl.DataFrame({"time": columns.cells[name], "person": people})
        if 2 * cells.n_unique() > len(cells) and (people is None or cells.n_unique() > cells["person"].n_unique()):
            return name
    return None


def _dependence(person: str | None, time: str | None, clock: tuple[Floats, bool] | None) -> list[str]:
    lines = [f"{key} = {_quote(name)}" for key, name in (("person", person), ("time", time)) if name]
    if person:
        return lines
    if clock is None:
        return ['# FILL IN one of: person = "<column>", time = "<column>" with a period, independent_rows = true']
    hint = '# If the rows are from several people, put person = "<column>" in place of period.'
    return [*lines, hint, _period(*clock)]


def _period(time: Floats, dated: bool) -> str:
    first, last = np.fmin.reduce(time), np.fmax.reduce(time)
    if not first < last:
        return "# FILL IN: period = [first, last]"
    if not dated:
        return "period = [{:.15g}, {:.15g}]".format(*_round_range(first, last, margin=0.01))
    step = next(step for step, seconds in _PERIOD_STEPS.items() if 4 * seconds <= last - first)
    starts = pl.from_epoch(pl.Series([math.floor(first), math.floor(last)])).dt.truncate(step)
    return f"period = [{starts[0].isoformat()}Z, {starts.dt.offset_by(step)[1].isoformat()}Z]"


def _describe(columns: _Columns, name: str, people: Ints | None, reading: Reading, *, is_outcome: bool) -> _Entry:
    words = _words(name)
    if not is_outcome and words and (words & {"id", "uuid", "name"} or words <= {*_ID_WORDS, *_PERSON_WORDS}):
        return _Entry(note="may identify people")
    if columns.cells[name].dtype.is_nested() or columns.is_dated(name):
        return _Entry(note="neither numbers nor levels")
    own = {spelling(cell): level for cell, level in reading.column(name).levels.items()}
    text = filled_text(name, columns.cells[name], reading.markers(name))
    try:
        values = None if own else columns.numbers(name)
    except InputError as error:
        if is_outcome or isinstance(error, AmbiguousMark):
            raise
        if (text.str.contains(r"^[-+<>]?[\d.,]+$").sum() or 0) * 2 > text.count():
            return _Entry(note="mostly numbers, with some text; list that text under `missing` in a reading file")
        values = None
    if values is None or np.isin(values[~np.isnan(values)], (0, 1)).all():
        labels = text.str.to_lowercase().replace(own) if own else text
        entry = _levels(labels if values is None else pl.Series(values).cast(pl.Int8, strict=False), people)
    else:
        entry = _range(values, people)
    if not entry.note and name in ("term", "fit", "lower", "upper"):
        return replace(entry, note="the results use this name; give it another in a reading file")
    if not entry.note and entry.filled < 0.5:
        return replace(entry, note="mostly empty")
    return entry


def _range(values: Floats, people: Ints | None) -> _Entry:
    """From the fifth person from each end, so that the four beyond have no say."""
    cells = pl.DataFrame({"value": values, "person": np.arange(len(values)) if people is None else people})
    cells = cells.filter(pl.col("value").is_not_nan(), pl.col("person") >= 0)
    each = cells.group_by("person").agg(low=pl.min("value"), high=pl.max("value"))
    if len(each) < 2 * MIN_PEOPLE:
        return _Entry(note="too few people have a value to draft a range")
    beyond = max(MIN_PEOPLE - 1, len(each) // (200 if people is None else 50))  # also skips most sensor errors
    low, high = each["low"].sort()[beyond], each["high"].sort(descending=True)[beyond]
    if not (low < high and math.isfinite(4 * (high - low))):
        return _Entry(note="nearly all people have the same value")
    return _Entry(ends=(low, high), filled=len(cells) / len(values))


def _levels(labels: pl.Series, people: Ints | None) -> _Entry:
    cells = pl.DataFrame(
        {
            "label": labels.cast(pl.String).str.normalize("NFKC"),
            "person": np.arange(len(labels)) if people is None else people,
        }
    )
    cells = cells.drop_nulls().filter(pl.col("person") >= 0)
    each = cells.group_by(pl.col("label").str.to_lowercase().alias("key")).agg(
        pl.min("label"), people=pl.n_unique("person"), rows=pl.len()
    )
    common = each.filter(pl.col("people") >= MIN_PEOPLE)
    if people is None and len(each) > _MAX_LEVELS_WITHOUT_PERSON:
        return _Entry(note="text that may identify people; list its levels, or name the person column with --person")
    if not 2 <= len(common) <= _MAX_LEVELS or common["rows"].sum() < 0.8 * len(cells):
        return _Entry(note=f"neither numbers nor 2 to {_MAX_LEVELS} common levels")
    note = "has rarer values too; add them, or map them in a reading file" if len(common) < len(each) else ""
    return _Entry(levels=tuple(common["label"].sort()), note=note, filled=len(cells) / len(labels))


def _round_range(low: float, high: float, margin: float) -> tuple[float, float]:
    """Widened by a share of its width, then outward to a step of 1, 2 or 5 that is at least a tenth of it."""
    width = high - low
    power = 10.0 ** math.floor(math.log10(width / 10))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= width / 10)
    start = max(low - margin * width, 0 if low >= 0 else -math.inf)
    return math.floor(start / step) * step, math.ceil((high + margin * width) / step) * step


def _column_line(name: str, entry: _Entry, *, needed: bool) -> str:
    note = f"  # {entry.note}" if entry.note else ""
    if entry.ends:
        low, high = entry.ends if needed else _round_range(*entry.ends, margin=0.1)
        return f"{_quote(name)} = {{ range = [{low:.15g}, {high:.15g}] }}{note}"
    if needed:
        return f"# FILL IN: {_quote(name)} = {{ range = [low, high] }}{note or '  # the outcome must be continuous'}"
    if entry.levels:
        return f"{_quote(name)} = {{ levels = [{', '.join(map(_quote, entry.levels))}] }}{note}"
    return f"# {_quote(name)}: {entry.note}"


def _quote(text: str) -> str:
    """As a TOML string, with no character that a terminal would act on."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
