"""The ServerApp: one request to each site, and one reply from each."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedrobust.coordinator.collect import Collector
from fedrobust.flower import messages
from fedrobust.public.errors import InputError, Refusal

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Patience:
    """Seconds to wait."""

    for_sites: float = 60
    for_replies: float = 600


class NoResult(InputError):
    def __init__(self, problems: Mapping[str, str]) -> None:
        lines = "".join(f"\n  {site}: {problem}" for site, problem in sorted(problems.items()))
        super().__init__(f"no result, since every site must answer:{lines}\nRun the same command once that is mended.")


def server_app(
    collector: Collector, nodes: Mapping[str, int], patience: Patience, progress: Callable[[str, str], None]
) -> ServerApp:
    """An app that fills `collector` or raises `NoResult`. `progress` hears each site's name and news."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, _: Context) -> None:
        _await_sites(grid, nodes, patience.for_sites, progress)
        _ask_sites(grid, collector, nodes, patience.for_replies, progress)

    return app


def _await_sites(grid: Grid, nodes: Mapping[str, int], seconds: float, progress: Callable[[str, str], None]) -> None:
    """No site is asked until all are there, so that none spends its one answer on a run that cannot finish."""
    news: dict[str, str] = {}
    for _ in _polls(seconds):
        online = set(grid.get_node_ids())
        for site, node in nodes.items():
            if news.get(site) != (latest := "connected" if node in online else "waiting for it to connect"):
                news[site] = latest
                progress(site, latest)
        if not (absent := [site for site, node in nodes.items() if node not in online]):
            return
    raise NoResult(dict.fromkeys(absent, f"did not connect within {seconds:g} s"))


def _ask_sites(
    grid: Grid, collector: Collector, nodes: Mapping[str, int], seconds: float, progress: Callable[[str, str], None]
) -> None:
    requests = [messages.request(collector.roster.study.hash, node, ttl=2 * seconds) for node in nodes.values()]
    pending = dict(zip(grid.push_messages(requests), nodes, strict=True))
    problems: dict[str, str] = {}
    for _ in _polls(seconds):
        for reply in grid.pull_messages(list(pending)):
            site = pending.pop(reply.metadata.reply_to_message_id)  # Flower misnames the sender of its own errors
            try:
                release = messages.read_reply(reply)
                if release.site != site:
                    raise InputError("it sent another site's release")
                collector.add(release)
            except InputError as error:
                problems[site] = f"refused: {error}" if isinstance(error, Refusal) else str(error)
            progress(site, problems.get(site, "answered"))
        if not pending:
            break
    if problems := problems | dict.fromkeys(pending.values(), f"did not reply within {seconds:g} s"):
        raise NoResult(problems)


def _polls(seconds: float) -> Iterator[None]:
    """Yields at once, and then at short intervals until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        yield
