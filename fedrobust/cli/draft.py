"""The command that drafts a study."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Parquet or xlsx.")],
    outcome: Annotated[str | None, typer.Option(metavar="COLUMN", help="What to explain.")] = None,
    person: Annotated[str | None, typer.Option(metavar="COLUMN", help="Whose row it is.")] = None,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="When the row was read.")] = None,
    reading: Annotated[Path | None, typer.Option(metavar="FILE", help="Settings for reading the file.")] = None,
) -> None:
    """Draft a study from a file's columns, on standard output."""
    from fedrobust.tables.draft import draft_study
    from fedrobust.tables.reading import Reading

    how = Reading.load(reading) if reading else None
    draft = draft_study(file, reading=how, outcome=outcome, person=person, time=time)
    sys.stdout.buffer.write(draft.encode())  # TOML is UTF-8, whatever the terminal's encoding
    if "\n# FILL IN" in draft:
        print("Complete the lines marked FILL IN, or give --outcome, --person or --time.", file=sys.stderr)
