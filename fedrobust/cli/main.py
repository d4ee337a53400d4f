"""The `fedrobust` command."""

import logging
import sys

import typer

from fedrobust.cli import analysis, coordinate, draft, plan, questions, server, site
from fedrobust.public.errors import InputError

app = typer.Typer(
    help="One-round federated robust kernel regression.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so rows
    rich_markup_mode=None,
)
app.command()(analysis.demo)
app.command()(analysis.simulate)
app.command()(plan.plan)
app.command()(questions.predict)
app.command()(questions.contrast)
app.command()(questions.slope)
app.command("test")(questions.hypotheses)
app.add_typer(site.app, name="site")
app.add_typer(server.app, name="server")
app.command()(draft.init)
app.command()(coordinate.run)
app.command()(coordinate.combine)


def main() -> None:
    log = logging.getLogger("fedrobust")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
