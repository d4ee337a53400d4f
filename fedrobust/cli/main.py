"""The `fedrobust` command."""

import logging
import sys

import typer

from fedrobust.cli import analysis, coordinate, draft, plan, questions, server, site
from fedrobust.public.errors import InputError
from fedrobust.public.text import printable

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


class _Plain(logging.Formatter):
    """Messages quote names and cells, which must not steer the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable, super().format(record).split("\n")))


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a terminal may lack a character
    handler, log = logging.StreamHandler(), logging.getLogger("fedrobust")
    handler.setFormatter(_Plain())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        log.error("error: %s", error)
        sys.exit(2 if isinstance(error, InputError) else 1)
