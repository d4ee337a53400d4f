"""The files in a results folder: all replaced, or none."""

import io
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from fedrobust.coordinator.curves import Curve
from fedrobust.coordinator.model import Model
from fedrobust.coordinator.report.page import render_report
from fedrobust.coordinator.report.results import References, Results
from fedrobust.coordinator.summary import summarise
from fedrobust.public.errors import InputError
from fedrobust.public.storage import write_whole
from fedrobust.public.study import Study
from fedrobust.tables.write import write_csv

REPORT = "report.html"
_SUMMARY = "summary.json"
_ALWAYS = ("model.json", _SUMMARY, "curves.csv", REPORT)
_SOMETIMES = re.compile(r"site_curves\.csv|figures/[a-z0-9-]+\.svg")
_BANDS = ("lower", "upper", "simultaneous_lower", "simultaneous_upper")


def write_results(model: Model, out: str | PathLike[str], references: References | None = None) -> Results:
    """Writes the model, its summary, curves, report and figures into the folder `out`.

    `references` maps a label to a term's name to values on that term's grid. They are drawn beside the curve, and if
    one is labelled "truth", the others are measured against it.
    """
    folder, results = Path(out), Results.of(model, references)
    page, figures = render_report(results)
    files = {"model.json": model.to_json().encode(), REPORT: page.encode()}
    files["curves.csv"] = _csv(_curve_table(results, term.curve) for term in results.terms)
    if model.site_estimates:
        files["site_curves.csv"] = _csv(_site_tables(results))
    files |= {f"figures/{name}": drawing.encode() for name, drawing in figures.items()}
    summary = summarise(results) | {"files": sorted([*files, _SUMMARY])}
    files[_SUMMARY] = (json.dumps(summary, indent=2, allow_nan=False) + "\n").encode()
    _check(folder, [*files])
    with _explaining(folder):
        _replace(folder, files, [name for name in _earlier_extras(folder) if name not in files])
    return results


def check_output(out: str | PathLike[str]) -> None:
    """Refuses a folder that results could not be written to. It creates nothing, so call it before long work."""
    _check(Path(out), _ALWAYS)


def _check(folder: Path, names: Sequence[str]) -> None:
    with _explaining(folder):
        for inner in (folder, folder / "figures"):
            nearest = next(path for path in (inner, *inner.absolute().parents) if path.exists() or path.is_symlink())
            if not nearest.is_dir():
                raise InputError(f"cannot write results to {folder}: {nearest} is not a folder")
            tempfile.TemporaryFile(dir=nearest).close()
        for name in names:
            if (folder / name).is_dir():
                raise InputError(f"cannot write results to {folder}: {name} is a folder there; move it away")


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write results to {folder}: {error.strerror}; nothing there was replaced") from None


def _earlier_extras(folder: Path) -> list[str]:
    """What the last run wrote besides the four files. Only its own summary can tell that from a user's files."""
    try:
        names = [name for name in json.loads((folder / _SUMMARY).read_bytes())["files"] if _SOMETIMES.fullmatch(name)]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [name for name in names if (folder / name).is_file()]


def _replace(folder: Path, files: Mapping[str, bytes], stale: Sequence[str]) -> None:
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".fedrobust-") as staging, ExitStack() as undo:
        drafts = {name: Path(staging, f"new-{at}") for at, name in enumerate(files)}
        for name, draft in drafts.items():
            write_whole(draft, files[name], private=False)
        for at, target in enumerate(folder / name for name in (*stale, *files)):
            if target.exists():
                undo.callback(target.replace(Path(staging, f"old-{at}")).replace, target)
        for name, draft in drafts.items():
            undo.callback(draft.replace(folder / name).unlink)
        undo.pop_all()


def _site_tables(results: Results) -> Iterator[pl.DataFrame]:
    study = results.model.study
    for term in results.terms:
        for site, curve in term.site_curves.items():
            table = _curve_table(results, curve).drop(_own_name(study, "few_people"))
            yield table.insert_column(0, pl.lit(site).alias(_own_name(study, "site")))


def _curve_table(results: Results, curve: Curve) -> pl.DataFrame:
    """Every term's table has every input's column, so that the tables stack."""
    study, blank = results.model.study, np.full(len(curve.fit), np.nan)
    columns = [pl.Series("term", [curve.term] * len(curve.fit))]
    for name in study.inputs:
        levels = study.columns[name].levels
        if name not in curve.inputs:
            columns.append(pl.Series(name, [None] * len(curve.fit), pl.String if levels else pl.Float64))
        elif levels:
            columns.append(pl.Series(name, [levels[round(at)] for at in curve.inputs[name]]))
        else:
            columns.append(pl.Series(name, [float(f"{value:.15g}") for value in curve.inputs[name]]))
    columns.append(pl.Series("fit", curve.fit))
    for name in _BANDS:
        columns.append(pl.Series(_own_name(study, name), getattr(curve, name) if results.inference else blank))
    few = pl.Series(_own_name(study, "few_people"), curve.sparse)
    return pl.DataFrame([*columns, few.clear(len(few)) if curve.support is None else few])


def _own_name(study: Study, name: str) -> str:
    """An input keeps its name; a result's column that would share it gives way."""
    return _own_name(study, f"{name}_") if name in study.inputs else name


def _csv(tables: Iterable[pl.DataFrame]) -> bytes:
    write_csv(pl.concat(tables), stream := io.BytesIO())
    return stream.getvalue()
