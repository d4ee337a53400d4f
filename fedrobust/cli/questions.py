"""The commands that ask a saved model something."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedrobust.cli.analysis import ReadingFile
from fedrobust.public.errors import InputError

if TYPE_CHECKING:
    from fedrobust.coordinator.questions import Interval

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json.")]
Inputs = typer.Option(metavar="INPUT=VALUE", help="Repeat for more inputs.")


def predict(
    model: ModelFile,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows to predict.")],
    reading: ReadingFile = None,
) -> None:
    """Print a file's rows as CSV, with the fit and its 95% band."""
    from fedrobust import Model
    from fedrobust.tables.reading import Reading
    from fedrobust.tables.write import write_predictions

    loaded, how = Model.load(model), Reading.load(reading) if reading else None
    write_predictions(file, loaded.study, loaded.predict_inputs, sys.stdout.buffer, reading=how)


def contrast(model: ModelFile, at: Annotated[list[str], Inputs], against: Annotated[list[str], Inputs]) -> None:
    """The difference in outcome between two values of the inputs."""
    from fedrobust import Model

    _print_interval(Model.load(model).contrast(_point(at), _point(against)))


def slope(
    model: ModelFile,
    along: Annotated[str, typer.Argument(metavar="INPUT", help="The input that changes.")],
    at: Annotated[list[str], Inputs],
) -> None:
    """The change in outcome per unit of an input."""
    from fedrobust import Model

    _print_interval(Model.load(model).slope(along, _point(at)))


def hypotheses(
    model: ModelFile,
    equals: Annotated[
        str | None, typer.Option(metavar="FORMULA", help='Test f = f₀, as in "85 + 6 * (Temp - 37)".')
    ] = None,
    term: Annotated[str | None, typer.Option(metavar="NAME", help="Test this term alone, up to a constant.")] = None,
    wald: Annotated[
        bool, typer.Option("--wald", help="Test f = f₀, or 0, by the Wald test, which assumes independent rows.")
    ] = False,
) -> None:
    """Print p-values as CSV: no effect, a straight line, sites agree, or a given function."""
    import polars as pl

    from fedrobust import Model
    from fedrobust.coordinator.formula import formula
    from fedrobust.tables.write import write_csv

    loaded = Model.load(model)
    tests: list[tuple[str | None, str, float | None]]
    if wald:
        if term is not None:
            raise InputError("the Wald test is of the whole curve; leave out --term")
        result = loaded.test_wald(formula("0" if equals is None else equals))
        claim = "equals zero" if equals is None else "equals the formula"
        tests = [(None, f"{claim} (Wald test; assumes {result.assumes} and evenly spread inputs)", result.p_value)]
    elif equals is not None:
        tests = [(term, "equals the formula", loaded.test_function(formula(equals), term))]
    else:
        tests = []
        for name in [term] if term else [own.name for own in loaded.basis.terms]:
            tests += [(name, "no effect", loaded.test_effect(name)), (name, "straight line", loaded.test_linear(name))]
        tests += [] if term else [(None, "sites agree", loaded.agreement_p_value)]
    schema = {"term": pl.String, "hypothesis": pl.String, "p_value": pl.Float64}
    write_csv(pl.DataFrame(tests, schema, orient="row"), sys.stdout.buffer)


def _point(settings: list[str]) -> dict[str, str]:
    point = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or name.strip() in point:
            raise InputError(f"{setting!r}: give each input once, as INPUT=VALUE, such as Temp=39")
        point[name.strip()] = value
    return point


def _print_interval(interval: "Interval") -> None:
    print(",".join(vars(interval)))
    print(",".join(f"{value:.10g}" for value in vars(interval).values()))
