"""The ServerApp, for a coordinator that already runs Flower's own SuperLink. Its run config names `study` and `out`.

`fedrobust run` runs the same app.
"""

from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedrobust.cli.results import finish
from fedrobust.coordinator.collect import Collector
from fedrobust.coordinator.combine import combine
from fedrobust.flower.server.app import Patience, server_app
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    roster = Roster.for_deployment(Study.load(str(context.run_config["study"])))
    collector = Collector(roster)
    server_app(collector, Patience(), progress=print)(grid, context)
    finish(combine(roster.study, collector.total(), roster.names), Path(str(context.run_config["out"])))
