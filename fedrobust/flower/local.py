"""A whole exchange in one process, through the apps that a deployment runs."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NoReturn

from flwr.clientapp import ClientApp

from fedrobust.coordinator.collect import Collector
from fedrobust.flower.client.app import client_app
from fedrobust.flower.local_grid import LocalGrid
from fedrobust.flower.server.app import Patience, server_app
from fedrobust.public.errors import InputError, Refusal
from fedrobust.public.evidence import Evidence
from fedrobust.public.release import Release
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study
from fedrobust.site.keys import SiteKeys
from fedrobust.site.masks import seal


class SiteRefused(InputError):
    def __init__(self, site: str, refusal: Refusal) -> None:
        super().__init__(f"{site} refused: {refusal}")
        self.site = site
        self.reason = refusal.reason

    def __reduce__(self) -> tuple[type["SiteRefused"], tuple[str, Refusal]]:
        """It travels back from Ray's workers."""
        return SiteRefused, (self.site, Refusal(self.reason))


def exchange(
    study: Study,
    sites: Mapping[str, Callable[[], Evidence]],
    grid: Callable[[Mapping[bytes, ClientApp]], LocalGrid] = LocalGrid,
) -> Evidence:
    """The sum of the sites' evidence, sent under masks from throwaway keys. `study.sites` plays no part."""
    if not sites:
        raise InputError("an exchange needs at least one site")
    # On the roster a site goes by a number, so that its own name may be any text.
    names = {str(number): name for number, name in enumerate(sites)}
    keys = {alias: SiteKeys.generate() for alias in names}
    roster = Roster(study.replace(sites={alias: keys[alias].public.text for alias in names}))
    clients = {}
    for alias, name in names.items():
        answer = partial(_answer, sites[name], roster, alias, keys[alias])
        clients[roster.keys[alias].node_pem] = client_app(answer, partial(_stop, name))
    collector = Collector(roster)
    grid(clients).serve(server_app(collector, Patience(), lambda *_: None))
    return collector.total()


def _answer(measure: Callable[[], Evidence], roster: Roster, site: str, keys: SiteKeys, _study_hash: str) -> Release:
    return seal(measure(), roster, site, keys)


def _stop(site: str, error: Exception) -> NoReturn:
    """In one process the caller holds every site's data, and so may see the cause."""
    if isinstance(error, Refusal):
        raise SiteRefused(site, error) from error
    if isinstance(error, InputError):
        raise InputError(f"{site}: {error}") from error
    error.add_note(f"at site {site!r}")
    raise error
