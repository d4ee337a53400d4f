"""The ServerApp: one request to each site, and one reply from each."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedrobust.coordinator.collect import Collector
from fedrobust.flower import messages
from fedrobust.public.errors import InputError, Refusal
from fedrobust.public.roster import Roster

Progress = Callable[[str, str], None]  # hears a site's name and its news

_POLL_SECONDS = 0.1
_TTL_MARGIN_SECONDS = 60  # a request must outlive the wait, even by a site's clock


@dataclass(frozen=True)
class Patience:
    """Seconds to wait."""

    for_sites: float = 60
    for_replies: float = 600


class NoResult(InputError):
    def __init__(self, problems: Mapping[str, str]) -> None:
        lines = "".join(f"\n  {site}: {problem}" for site, problem in sorted(problems.items()))
        super().__init__(f"no result, since every site must answer:{lines}\nRun the same command once that is mended.")


def server_app(collector: Collector, patience: Patience, progress: Progress) -> ServerApp:
    """An app that fills `collector` or raises `NoResult`."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, _: Context) -> None:
        nodes = _await_sites(grid, collector.roster, patience.for_sites, progress)
        _ask_sites(grid, collector, nodes, patience.for_replies, progress)

    return app


def _await_sites(grid: Grid, roster: Roster, seconds: float, progress: Progress) -> dict[str, int]:
    """Each site's node. None is asked until all are there, so none spends its answer on a run that cannot finish."""
    news: dict[str, str] = {}
    for _ in _polls(seconds):
        online = {node.public_key: node.node_id for node in grid.get_nodes()}
        nodes = {site: online[keys.node_pem] for site, keys in roster.keys.items() if keys.node_pem in online}
        for site in roster.names:
            if news.get(site) != (latest := "connected" if site in nodes else "waiting for it to connect"):
                news[site] = latest
                progress(site, latest)
        if len(nodes) == len(roster.names):
            return nodes
    raise NoResult({site: f"did not connect within {seconds:g} s" for site in roster.names if site not in nodes})


def _ask_sites(grid: Grid, collector: Collector, nodes: Mapping[str, int], seconds: float, progress: Progress) -> None:
    ttl = seconds + _TTL_MARGIN_SECONDS
    requests = [messages.request(collector.roster.study.hash, node, ttl) for node in nodes.values()]
    pending = dict(zip(grid.push_messages(requests), nodes, strict=True))
    problems: dict[str, str] = {}
    for _ in _polls(seconds):
        for reply in grid.pull_messages(list(pending)):
            # Known by the request it answers, since Flower misnames the sender of its own errors.
            if (site := pending.pop(reply.metadata.reply_to_message_id, None)) is None:
                continue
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
