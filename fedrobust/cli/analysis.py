"""The commands that run a study on one machine."""

from pathlib import Path
from typing import Annotated

import typer

from fedrobust.public.errors import InputError

ReadingFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings for reading the data files.")]


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path("fedrobust-demo"),
    network: Annotated[bool, typer.Option("--network", help="Run as separate processes over TLS.")] = False,
) -> None:
    """Run the whole job on generated hospitals."""
    from fedrobust import simulation
    from fedrobust.cli.results import check_output, finish
    from fedrobust.demo_data import demo_hospitals, demo_references, demo_study

    check_output(out)
    study, hospitals = demo_study(), demo_hospitals()
    if network:
        from fedrobust.cli.network_demo import run_network_demo

        model = run_network_demo(out)
    else:
        model = simulation.simulate(study, hospitals)
    squared = simulation.simulate(study.replace(model={"loss": "squared"}), hospitals)
    finish(model, out, demo_references(squared, hospitals))


def simulate(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One per site, named by its stem.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    site_column: Annotated[str | None, typer.Option(metavar="NAME", help="Split one file by this column.")] = None,
    split: Annotated[int | None, typer.Option(metavar="K", help="Split into K stretches of time.")] = None,
    pooled: Annotated[bool, typer.Option("--pooled", help="Make all rows one site, by default without noise.")] = False,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="Try other site rules.")] = None,
    reading: ReadingFile = None,
    engine: Annotated[
        str, typer.Option(metavar="local|ray", help="Fit the sites in this process, or on Ray.")
    ] = "local",
    ray_address: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Use this running Ray cluster.")] = None,
) -> None:
    """Run a study on files that are all on this machine."""
    from fedrobust import Policy, Study, simulation
    from fedrobust.cli.results import check_output, finish
    from fedrobust.tables.load import site_name
    from fedrobust.tables.reading import Reading

    check_output(out)
    sites: dict[str, Path] = {}
    for file in files:
        if (name := site_name(file)) in sites:
            raise InputError(f"{sites[name]} and {file} would both be the site {name!r}; rename one")
        sites[name] = file
    model = simulation.simulate(
        Study.load(study),
        sites,
        site_column=site_column,
        split=split,
        pooled=pooled,
        policy=Policy.load(policy) if policy else None,
        reading=Reading.load(reading) if reading else None,
        engine=engine,
        ray_address=ray_address,
    )
    finish(model, out)
