"""How one site's file maps to the study."""

import codecs
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BeforeValidator, Field, field_validator

from fedrobust.public.settings import Settings


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


Spelling = Annotated[str, BeforeValidator(_as_text)]


class ColumnReading(Settings):
    name: str | None = None  # the file's header for this column
    factor: float = 1  # the study's value is the file's × factor + offset
    offset: float = 0
    levels: dict[str, Spelling] = Field(default_factory=dict)  # the file's spelling = the study's level
    missing: tuple[Spelling, ...] = ()

    @field_validator("factor")
    @classmethod
    def _check_factor(cls, factor: float) -> float:
        if factor == 0:
            raise ValueError("a factor of 0 would make every value the same")
        return factor

    @property
    def converts(self) -> bool:
        return (self.factor, self.offset) != (1, 0)


class Reading(Settings):
    columns: dict[str, ColumnReading] = Field(default_factory=dict)  # by the study's names
    missing: tuple[Spelling, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    date_format: str | None = None
    time_zone: str | None = None
    clock_change: Literal["refuse", "leave-out"] = "refuse"
    encoding: str = "utf-8"
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
            return codecs.lookup(encoding).name
        except (LookupError, ValueError):
            raise ValueError(f'{encoding!r} is not a text encoding; try "cp1252" or "utf-16"') from None

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, zone: str | None) -> str | None:
        try:
            pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(zone)
        except pl.exceptions.PolarsError:
            raise ValueError(f'{zone!r} is not a time zone; write a name such as "Europe/Berlin" or "UTC"') from None
        return zone

    def column(self, name: str) -> ColumnReading:
        return self.columns.get(name, _AS_IS)

    def header(self, name: str) -> str:
        """What the file calls a column of the study."""
        return self.column(name).name or name

    def markers(self, name: str) -> tuple[str, ...]:
        """What this site writes for a missing value in a column."""
        return self.missing + self.column(name).missing


_AS_IS = ColumnReading()


def setting(line: str) -> str:
    """The words that point a message at a reading setting."""
    return f"set {line} in the reading file (--reading FILE, or a site's reading.toml)"


def column_setting(name: str, keys: str) -> str:
    return setting(f'columns."{name}" = {{ {keys} }}')
