"""The work that is measured, and its targets. A case returns its title and its lines."""

import sys
from dataclasses import dataclass, replace

from benchmarks.scenarios import additive, surface, wave
from benchmarks.speed import work
from benchmarks.speed.bench import FEDROBUST
from benchmarks.speed.samples import Sample
from benchmarks.speed.table import Line, Target
from fedrobust.public.basis import basis_for

ROWS_PER_SITE = 500
ERROR_ALLOWANCE = 1.1
FLAT_MEMORY = 1.2  # leaves room for the added rows themselves


@dataclass(frozen=True)
class Sizes:
    medium: int = 200_000
    large: int = 1_000_000
    csv: int = 600_000
    huge_csv: int = 10_000_000
    small: int = 100
    sites: int = 1000


QUICK = Sizes(medium=3000, large=3000, csv=3000, huge_csv=10_000, sites=20)


def joint_medium(bench, sizes):
    return _joint_fit(bench, _joint(sizes.medium), {})


def joint_large(bench, sizes):
    sample = _joint(sizes.large)
    return _joint_fit(bench, sample, {"Nystroem + Ridge": (bench.peer(work.nystroem_ridge, sample), 2)})


def five_additive(bench, sizes):
    sample = Sample(additive, 5, sizes.large)
    ours = bench.ours(work.site_fit, sample)
    peers = {
        "SplineTransformer + HuberRegressor": (bench.peer(work.spline_huber, sample), 50),
        "mgcv::bam": (bench.bam(sample), 20),
    }
    return f"Site fit, {sample.rows:,} rows, five additive inputs", _race(ours, peers)


def from_csv(bench, sizes):
    sample = _joint(sizes.csv)
    ours, _ = bench.simulate(sample)
    peer = bench.peer(work.nystroem_huber_from_csv, sample, bench.file(sample, ".csv"), whole=True)
    lines = _race(ours, {"read_csv + Nystroem + HuberRegressor": (peer, 15)})
    return f"`simulate` from CSV, {sample.rows:,} rows, three joint inputs", lines


def huge_csv(bench, sizes):
    sample = Sample(additive, 3, sizes.huge_csv)
    ours, _ = bench.simulate(sample)
    script = "import sys, polars; polars.read_csv(sys.argv[1])"
    reading = bench.command(sys.executable, "-c", script, bench.file(sample, ".csv"))
    return f"`simulate` from CSV, {sample.rows:,} rows, three additive inputs", [
        Line("polars.read_csv, start-up included", reading),
        Line("fedrobust", ours, _slower(ours, reading, 8)),
        Line("", target=Target("{} GiB", ours.peak_bytes / 2**30, 1.5)),
    ]


def more_rows(bench, sizes):
    return "Ten times the rows, three joint inputs", _tenfold(bench, _joint(sizes.large), "rows", 1)


def more_people(bench, sizes):
    lines = _tenfold(bench, _joint(sizes.large), "people", work.ROWS_PER_PERSON, "person")
    return f"Ten times the people, {work.ROWS_PER_PERSON} rows each, three joint inputs", lines


def more_sites(bench, sizes):
    counts = sizes.sites // 10, sizes.sites
    few, many = (bench.ours(work.masked_sites, _sites(count), count) for count in counts)
    return f"Ten times the sites, {ROWS_PER_SITE} rows each, one input, masked", [
        Line(f"{counts[0]:,} sites", few),
        Line(f"{counts[1]:,} sites", many, _slower(many, few, 12)),
        Line("", target=Target("{}× the memory", many.peak_bytes / few.peak_bytes, FLAT_MEMORY)),
    ]


def many_sites(bench, sizes):
    sample = _sites(sizes.sites)
    ours, loop = bench.ours(work.masked_sites, sample, sizes.sites), bench.peer(work.local_loop, sample, sizes.sites)
    lines = _race(ours, {"A loop of Nystroem + HuberRegressor": (loop, 1)})
    return f"{sizes.sites:,} sites of {ROWS_PER_SITE} rows, one input, masked, in process", lines


def predict(bench, sizes):
    sample = _joint(sizes.large)
    fit_command, model_file = bench.simulate(sample)
    command = bench.predict(model_file, sample)
    fit, in_memory = bench.ours(work.site_fit, sample), bench.ours(work.predict, sample, model_file)
    return f"Predicting with bands, {sample.rows:,} rows, three joint inputs", [
        Line("Site fit", fit),
        Line("Predicting from arrays", in_memory, _slower(in_memory, fit, 1)),
        Line("`simulate`", fit_command),
        Line("`predict`", command, _slower(command, fit_command, 1)),
    ]


def start_up(bench, sizes):
    bare, usage = bench.command(sys.executable, "-c", "import numpy"), bench.command(*FEDROBUST, "--help")
    _, model_file = bench.simulate(_joint(sizes.csv))
    small = bench.predict(model_file, _joint(sizes.small))
    return "Start-up", [
        Line("Python importing numpy", bare),
        Line("`--help`", usage, _slower(usage, bare, 3)),
        Line(f"`predict`, {sizes.small} rows, three joint inputs", small, _slower(small, bare, 10)),
    ]


CASES = {
    "joint-200k": joint_medium,
    "joint-1m": joint_large,
    "additive": five_additive,
    "csv": from_csv,
    "csv-10m": huge_csv,
    "rows": more_rows,
    "people": more_people,
    "sites": more_sites,
    "1000-sites": many_sites,
    "predict": predict,
    "start-up": start_up,
}


def _joint(rows):
    return Sample(surface, 3, rows, joint=True)


def _sites(count):
    return Sample(wave, 1, count * ROWS_PER_SITE)


def _joint_fit(bench, sample, more_peers):
    ours = bench.ours(work.site_fit, sample)
    peers = {
        "Nystroem + HuberRegressor": (bench.peer(work.nystroem_huber, sample), 25),
        "mgcv::bam": (bench.bam(sample), 10),
    }
    return f"Site fit, {sample.rows:,} rows, three joint inputs", _race(ours, peers | more_peers)


def _race(ours, peers):
    """`peers` maps a name to its measurement, and to how many times faster we aim to be."""
    lines = [
        Line(name, peer, Target("{}× our time", peer.seconds / ours.seconds, aim, at_least=True))
        for name, (peer, aim) in peers.items()
        if peer is not None
    ]
    if not lines:
        return [Line("fedrobust", ours)]
    error = ours.error / min(line.measured.error for line in lines)
    return [Line("fedrobust", ours, Target("{}× the best peer's error", error, ERROR_ALLOWANCE)), *lines]


def _tenfold(bench, sample, unit, rows_each, *options):
    tenth = replace(sample, rows=sample.rows // 10)
    few, many = (bench.ours(work.site_fit, each, *options) for each in (tenth, sample))
    # Holding the features would cost at least four bytes each.
    growth = (many.peak_bytes - few.peak_bytes) / (sample.rows - tenth.rows) / basis_for(sample.study).size
    return [
        Line(f"{tenth.rows // rows_each:,} {unit}", few),
        Line(f"{sample.rows // rows_each:,} {unit}", many, _slower(many, few, 12)),
        Line("", target=Target("{} bytes per added row and feature", growth, 1)),
    ]


def _slower(measured, yardstick, bound):
    return Target("{}× the time", measured.seconds / yardstick.seconds, bound)
