"""A whole study on one machine, through the same site code, masks and Flower apps as a deployment."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from fedrobust.coordinator.combine import combine
from fedrobust.coordinator.model import Model
from fedrobust.flower.local import SiteRefused, exchange
from fedrobust.flower.ray_engine import RayEngine
from fedrobust.public.errors import InputError, Refusal
from fedrobust.public.evidence import Evidence
from fedrobust.public.limits import MAX_SITES
from fedrobust.public.study import Study
from fedrobust.site.disclosure import screen
from fedrobust.site.measure import measure
from fedrobust.site.policy import NO_PROTECTION, Policy
from fedrobust.tables.load import Source, load_rows, load_sites
from fedrobust.tables.reading import Reading
from fedrobust.tables.rows import Rows, pool

log = logging.getLogger(__name__)

Exchange = Callable[[Study, Mapping[str, Callable[[], Evidence]]], Evidence]

_MANY_CLIPPED = 0.1  # of a site's rows
_SEED_STEPS = 1000 * np.pi  # over the outcome's range; irrational, so that no round value lies between two
_NAMED_REFUSALS = 10  # in the error, when no site is left


def simulate(
    study: Study,
    sites: Mapping[str, Source] | Source,
    *,
    site_column: str | None = None,
    split: int | None = None,
    pooled: bool = False,
    policy: Policy | None = None,
    reading: Reading | None = None,
    engine: str = "local",
    ray_address: str | None = None,
) -> Model:
    """Fits `study` to `sites`, which maps each site's name to a file or a frame, or is one file or frame.

    `site_column` makes a site of each value of a column, `split` cuts all rows into that many stretches of time,
    and `pooled` makes them one site, which by default uses every row and adds no noise.
    A site that refuses is named and left out.
    `engine="ray"` fits the sites on Ray: on this machine, or on the running cluster at `ray_address`.
    """
    if not isinstance(study, Study):
        raise InputError('the first argument is a study; load one with fedrobust.Study.load("study.toml")')
    if not isinstance(policy, Policy | None) or not isinstance(reading, Reading | None):
        raise InputError('policy and reading are objects; load one as in fedrobust.Policy.load("policy.toml")')
    run = _engine(engine, ray_address)
    sources = dict(sorted(sites.items())) if isinstance(sites, Mapping) else {"all": sites}
    if not sources:
        raise InputError("there are no sites; give at least one file or frame")
    if pooled and split is not None:
        raise InputError("pooled makes one site and split makes many; choose one")
    if site_column is not None and len(sources) > 1:
        raise InputError("a site column splits one file; give one file, or leave the option out")
    _check_count(len(sources) if split is None else split)
    if site_column is None:
        rows = {
            str(name): load_rows(study, source, site=str(name), reading=reading) for name, source in sources.items()
        }
    else:
        rows = load_sites(study, next(iter(sources.values())), site_column, reading=reading)
    _warn_of_clipping(study, rows)
    if pooled:
        rows = {"pooled": pool([*rows.values()])}
    elif split is not None:
        rows = split_by_time(pool([*rows.values()]), split)
    return simulate_rows(study, rows, policy or (NO_PROTECTION if pooled else Policy()), run)


def simulate_rows(study: Study, sites: dict[str, Rows], policy: Policy, run: Exchange = exchange) -> Model:
    """The same from rows that have been read. It empties `sites`, so that unscreened rows can be freed."""
    _check_count(len(sites) or 1)
    kept, refusals = {}, {}
    for name in sorted(sites):
        try:
            kept[name] = screen(study, sites.pop(name), policy)
        except Refusal as refusal:
            refusals[name] = refusal
            log.warning("site %s is left out: %s", name, refusal)
    while kept:
        complete = _completed(study, kept)
        try:
            total = run(
                complete, {n: partial(measure, complete, kept[n], policy, _seed(study, n, kept[n]), n) for n in kept}
            )
        except SiteRefused as refused:
            log.warning("site %s is left out: %s", refused.site, refused.reason)
            refusals[refused.site] = Refusal(refused.reason)
            del kept[refused.site]
        else:
            left_out = {name: str(refusal.reason) for name, refusal in refusals.items()}
            as_asked = {"study": study, "simulated": True, "sites_left_out": left_out}
            return combine(complete, total, [*kept]).model_copy(update=as_asked)
    named = "".join(f"\n  {name}: {refusal}" for name, refusal in [*refusals.items()][:_NAMED_REFUSALS])
    raise InputError(f"no site has data that it would release, so there is no model{named}")


def split_by_time(rows: Rows, count: int) -> dict[str, Rows]:
    """Stretches of time with about as many rows each. A person stays whole, in the stretch of their first row."""
    if rows.time is None:
        raise InputError('split cuts time into stretches; add time = "<column>" to the study, or use a site column')
    time = rows.time
    if rows.person is not None:
        first = np.full(int(rows.person.max(initial=0)) + 1, np.inf)
        np.minimum.at(first, rows.person, time)
        rank = np.argsort(np.argsort(first, kind="stable"))
        time = rank.astype(float)[rows.person]
    stretch = np.sort(time).searchsorted(time) * count // max(len(rows), 1)
    parts = np.split(stretch.argsort(kind="stable"), np.cumsum(np.bincount(stretch, minlength=count))[:-1])
    sites = {f"stretch-{i + 1:0{len(str(count))}}": rows.select(part) for i, part in enumerate(parts)}
    next(iter(sites.values())).left_out.update(rows.left_out)
    return sites


def _engine(name: str, ray_address: str | None) -> Exchange:
    if name == "ray":
        return RayEngine(ray_address).exchange
    if name != "local":
        raise InputError(f"there is no engine {name!r}; choose local or ray")
    if ray_address is not None:
        raise InputError("a Ray address is for the ray engine; choose that engine, or leave the address out")
    return exchange


def _warn_of_clipping(study: Study, sites: Mapping[str, Rows]) -> None:
    for name, rows in sites.items():
        if rows.clipped > _MANY_CLIPPED * len(rows):
            log.warning("site %s: %d values of %s are clipped to its range", name, rows.clipped, study.outcome)


def _check_count(sites: int) -> None:
    if not 1 <= sites <= MAX_SITES:
        raise InputError(f"a simulation takes 1 to {MAX_SITES:,} sites, not {sites:,}")


def _completed(study: Study, sites: Mapping[str, Rows]) -> Study:
    """The study with what a deployment states beforehand: its sites, and the period that they share."""
    period = study.period
    if study.shares_clock and period is None:
        times = [rows.time for rows in sites.values() if rows.time is not None]
        period = min(float(time.min()) for time in times), max(float(time.max()) for time in times)
        if period[0] == period[1]:
            raise InputError(f"{study.time} is the same on every row; name a person, or say independent_rows = true")
        early, late = np.quantile(np.concatenate([time[:: 1 + len(time) // 10_000] for time in times]), [0.02, 0.98])
        if late - early < (period[1] - period[0]) / 5:
            raise InputError(
                f"a few values of {study.time} lie far from all the others, and would spoil the stretches of time; "
                "correct them, or leave them out with period = [first, last] at the top of the study"
            )
    return study.replace(sites=dict.fromkeys(sites, ""), period=period)


def _seed(study: Study, site: str, rows: Rows) -> bytes:
    """Other data get other noise, or it would be a bias in repeated trials. Their order and unit do not count."""
    low, high = study.columns[study.outcome].ends
    steps = np.rint((rows.outcome - low) * (_SEED_STEPS / (high - low))).sum()
    return hashlib.sha256(f"{site} {steps}".encode(errors="backslashreplace")).digest()
