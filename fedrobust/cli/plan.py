"""The command that tells how many sites some data can be split over."""

import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedrobust.cli.analysis import ReadingFile
from fedrobust.public.errors import InputError

if TYPE_CHECKING:
    from fedrobust.planning import Plan, Trial

log = logging.getLogger(__name__)


def plan(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Pilot data.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where plan.svg goes.")] = Path("fedrobust-plan"),
    max_sites: Annotated[int, typer.Option(metavar="K", help="The most sites to try.")] = 128,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="Try other site rules.")] = None,
    reading: ReadingFile = None,
) -> None:
    """Show how held-out error grows as pilot data is split over more sites."""
    from fedrobust import Policy, Study, planning
    from fedrobust.public.storage import write_whole
    from fedrobust.tables.load import load_rows, site_name
    from fedrobust.tables.reading import Reading

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; --out takes a folder")
    loaded, rules = Study.load(study), Policy.load(policy) if policy else None
    rows = load_rows(loaded, file, site=site_name(file), reading=Reading.load(reading) if reading else None)
    log.info("Splitting %s rows over 1, 2, 4, … sites, up to %s", f"{len(rows):,}", max_sites)
    result = planning.plan(loaded, rows, policy=rules, most_sites=max_sites, progress=_show_progress)
    _print(result)
    out.mkdir(parents=True, exist_ok=True)
    write_whole(out / "plan.svg", result.chart().encode(), private=False)
    log.info("The plot is %s", out / "plan.svg")


def _show_progress(trial: "Trial") -> None:
    log.info("  tried %s, %s", _sites(trial.sites), trial.aggregation)


def _sites(count: int) -> str:
    return "1 site" if count == 1 else f"{count:,} sites"


def _print(result: "Plan") -> None:
    from fedrobust.planning import TOLERANCE

    print("aggregation  sites  answered  rows used      error  relative to pooling")
    for t in sorted(result.trials, key=lambda trial: result.aggregations.index(trial.aggregation)):
        error = "        -" if math.isnan(t.error) else f"{t.error:#9.4g}  {t.ratio:.3f} ± {t.ratio_error:.3f}"
        print(f"{t.aggregation:11}  {t.sites:5}  {t.sites_used:8}  {t.rows_used:9}  {error}")
    print(f"\nError is the mean absolute error on {result.held_out_rows:,} held-out rows.")
    for aggregation in result.aggregations:
        most = result.most_sites(aggregation)
        reach = f"up to {_sites(most)}" if most else "not even at one site"
        tried = ", the most tried" * (most == result.trials[-1].sites)
        print(f"Within {TOLERANCE - 1:.0%} of pooling, {aggregation}: {reach}{tried}")
    print(f"\nEffective dimension {result.effective_dimension:.1f}", end="; ")
    print(f"m = {result.rows:,} rows, worth N = {result.effective_rows:,.0f} independent ones")
    print("Bounds on the number of sites for the mean:")
    for label, sites in result.bounds.items():
        print(f"  {label:28}{sites:9,.1f}")
