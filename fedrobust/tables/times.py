"""Cells into seconds since 1970."""

import re

import polars as pl

from fedrobust.public.arrays import Floats
from fedrobust.public.errors import InputError
from fedrobust.tables.cells import filled_text, first_cell
from fedrobust.tables.reading import Reading, setting

_MONTHS = "January February March April May June July August September October November December".lower().split()
_MONTH_NUMBERS = {name[:length]: str(number) for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_TIMESTAMP = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?{_PART}[-/., ]+{_PART}[-/., ]+(\d{{1,4}})\.?"
    r"(?:[t,: ] *(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *(?:([ap])\.?m\.?)?)?"
    r" *(z|utc|gmt)? *(?:([-+])(\d\d):?(\d\d)?)?$"
)
_COMPACT = {  # as SAS writes dates, and as ISO 8601 may
    r"^(\d\d?)([a-z]{3})(\d{2,4})": "${1} ${2} ${3}",
    r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)": "${1}-${2}-${3} ${4}:${5}:${6}",
}
_FIELDS = ["a", "b", "c", "hour", "minute", "second", "half", "utc", "sign", "offset_hours", "offset_minutes"]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d(?:\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?")
_FORMAT_FIX = setting('date_format = "%d.%m.%Y %H:%M" (or the like)')
ZONE_FIX = setting('time_zone = "Europe/Berlin" (or yours, or "UTC")')


def holds_timestamps(name: str, column: pl.Series, reading: Reading) -> bool:
    """Whether a time column has dates or durations, not plain numbers."""
    if column.dtype.is_temporal() or reading.date_format:
        return True
    if column.dtype.is_numeric():
        return False
    sample = column.drop_nulls().gather_every(len(column) // 1000 + 1)
    dated = _looks_like_dates(filled_text(name, sample, reading.markers(name)).drop_nulls())
    return 2 * dated.sum() > len(dated)


def _looks_like_dates(text: pl.Series) -> pl.Series:
    dated = text.str.contains(r"\d[-/:]\d|^\d\d?\.\d\d?\.\d|^\d{4}\.\d\d?\.\d|\dT\d")
    return dated | text.str.to_lowercase().str.contains(rf"\d.*({'|'.join(_MONTH_NUMBERS)}).*\d|{_TIMESTAMP}")


def read_timestamps(name: str, column: pl.Series, reading: Reading) -> tuple[Floats, bool]:
    """Seconds since 1970, with NaN for a missing time, and whether clock times were taken as UTC unasked."""
    if column.dtype == pl.Time:
        raise InputError(f"column {name!r} holds times of day with no date; add the date to them")
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().to_numpy() / 1e6, False
    if column.dtype.is_temporal():
        moments = column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column
    else:
        if column.dtype.is_float() and (column == column.floor()).all():
            column = column.fill_nan(None).cast(pl.Int64, strict=False)
        moments = _parse(name, column, reading)
    local = isinstance(moments.dtype, pl.Datetime) and moments.dtype.time_zone is None
    on_a_clock = local and bool((moments.dt.epoch("s") % 86_400).max())  # bare dates are whole days apart in any zone
    if on_a_clock and reading.time_zone:
        moments = _in_zone(name, moments, reading)
    return moments.dt.epoch("us").to_numpy() / 1e6, on_a_clock and reading.time_zone is None


def _in_zone(name: str, local: pl.Series, reading: Reading) -> pl.Series:
    zone = reading.time_zone
    moments = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    if moments.null_count() > local.null_count() and reading.clock_change == "refuse":
        raise InputError(
            f"{first_cell(name, local, moments.is_null() & local.is_not_null())}, a time that occurs twice or never "
            f"in {zone} as the clocks change; export times with their offsets, or "
            + setting('clock_change = "leave-out"')
        )
    return moments.dt.convert_time_zone("UTC")


def _parse(name: str, column: pl.Series, reading: Reading) -> pl.Series:
    plain = not (reading.date_format or reading.markers(name)) and column.dtype == pl.String
    if plain and (iso := _ISO.fullmatch(str(column.head(1000).drop_nulls().first()))):
        layout = "%Y-%m-%d" + (f"{iso[1]}%H:%M" if iso[1] else "") + ":%S%.f" * bool(iso[2]) + "%#z" * bool(iso[3])
        moments = column.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        if moments.null_count() == column.null_count() and (moments.dt.year() >= 1000).all():
            return moments
    text = filled_text(name, column, reading.markers(name))
    if reading.date_format:
        try:
            moments = text.str.to_datetime(reading.date_format, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"date_format: {str(error).splitlines()[0]}; {_FORMAT_FIX}") from None
        _require(name, text, moments.dt.year() >= 1000, f"does not fit date_format = {reading.date_format!r}")
        return moments.dt.replace_time_zone("UTC") if "%s" in reading.date_format else moments
    return _parse_any_spelling(name, text, reading)


def _require(name: str, text: pl.Series, good: pl.Series, problem: str) -> None:
    if (bad := ~good.fill_null(False) & text.is_not_null()).any():
        raise InputError(f"{first_cell(name, text, bad)}, which {problem}")


def _parse_any_spelling(name: str, text: pl.Series, reading: Reading) -> pl.Series:
    tidy = text.str.normalize("NFKC").str.to_lowercase()
    for compact, spaced in _COMPACT.items():
        tidy = tidy.str.replace(compact, spaced)
    parts = tidy.str.extract_groups(_TIMESTAMP).struct.rename_fields(_FIELDS).struct.unnest()
    hour, minute, offset_hours, offset_minutes = (
        pl.col(field).cast(pl.Int64, strict=False).fill_null(0)
        for field in ("hour", "minute", "offset_hours", "offset_minutes")
    )
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0)
    half = pl.col("half")
    valid = pl.col("a").is_not_null() & (minute < 60) & (second < 61) & (half.is_null() | hour.is_between(1, 12))
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    seconds = 3600 * hour + 60 * minute + second
    offset = (60 * offset_hours + offset_minutes) * pl.when(pl.col("sign") == "-").then(-60).otherwise(60)
    clock = parts.select(
        valid=valid & (seconds <= 86_400),
        since_midnight=((seconds - offset) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")),
        zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
    )
    _require(name, text, clock["valid"], f"is not a date or a date and time; correct it, or {_FORMAT_FIX}")
    moments = _dates(name, text, parts, reading).cast(pl.Datetime("us")) + clock["since_midnight"]
    zoned = clock["zoned"]
    if not zoned.any():
        return moments
    if reading.time_zone is None:
        _require(name, text, zoned, f"has no offset though other rows do; {ZONE_FIX}")
    local = _in_zone(name, pl.select(pl.when(~zoned).then(moments)).to_series(), reading)
    return moments.dt.replace_time_zone("UTC").zip_with(zoned, local)


def _dates(name: str, text: pl.Series, parts: pl.DataFrame, reading: Reading) -> pl.Series:
    """One order of day and month holds for the whole column; a month's name or a leading year speaks for itself."""
    fix = setting('date_order = "dmy", "mdy" or "ymd"')
    orders = [reading.date_order] if reading.date_order else ["dmy", "mdy"]
    by_order = {order: _dates_in_order(parts, order) for order in orders}
    order = min(orders, key=lambda order: by_order[order].null_count())
    dates = by_order.pop(order)
    _require(name, text, dates.is_not_null(), f"is no date in the order {order} of the others; correct it, or {fix}")
    rivals = list(by_order.values())
    if not reading.date_order and not parts["b"].str.contains("[a-z]").any():  # 28-Feb-24 has the day first by custom
        rivals.append(_dates_in_order(parts, "ymd"))
    for rival in rivals:
        if rival.null_count() == dates.null_count():
            _require(name, text, rival == dates, f"can be read as more than one date; {fix}")
    return dates


def _dates_in_order(parts: pl.DataFrame, order: str) -> pl.Series:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named_first, named_second = a.str.contains("^[a-z]"), b.str.contains("^[a-z]")
    year_first = a.str.contains(r"^\d{4}") | (pl.lit(order == "ymd") & (c.str.len_bytes() < 4) & ~named_first)
    month_first = ~year_first & (named_first | (pl.lit(order == "mdy") & ~named_second))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    spelled = pl.concat_str(year, month, day, separator="-")
    dates = (
        pl.when(year.str.len_bytes() == 4)
        .then(spelled.str.to_date("%Y-%m-%d", strict=False))
        .when(year.str.len_bytes() == 2)
        .then(spelled.str.to_date("%y-%m-%d", strict=False))
    )
    return parts.select(dates).to_series()
