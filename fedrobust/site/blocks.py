"""Putting a site's rows in a canonical order, by fold and by block of rows that may depend on each other."""

import itertools
from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.basis import Basis
from fedrobust.public.evidence import REPLICATES
from fedrobust.public.points import scramble
from fedrobust.public.study import Study
from fedrobust.public.threads import map_chunks
from fedrobust.tables.rows import Rows

FOLDS = 5
MAX_BLOCKS = 1020  # more are merged, which loses nothing that 256 replicates could show
_BLOCK_BITS, _RUN_BITS = 10, 13  # a run is numbered by its fold and its block
_TREND_PIECES = 100  # of time, dealt into the folds in turn, where time is an input
# The coordinator reads stretches and eras one by one, so none may come down to a row or two.
_FEWEST_ROWS, _FEWEST_ROWS_IN_ERA = 5, 50


@dataclass(frozen=True)
class Arranged:
    """Scaled rows, sorted by fold and then by block."""

    unit: Floats  # in single precision, which places an input to a ten-millionth of its range
    outcome: Floats
    folds: list[slice]
    run_starts: Ints  # where each run of rows with one fold and one block begins
    run_blocks: Ints

    @property
    def run_sizes(self) -> Ints:
        return np.diff(self.run_starts, append=len(self.outcome))

    def eras(self, count: int) -> dict[int, slice]:
        """The rows of each of `count` equal parts of the period. Only where folds are stretches of time."""
        era = self.run_blocks * count // REPLICATES
        era = _merged(np.bincount(era, self.run_sizes).astype(int), _FEWEST_ROWS_IN_ERA)[era]
        present, first = np.unique(era, return_index=True)
        edges = [*self.run_starts[first], len(self.outcome)]
        return {int(i): slice(*ends) for i, ends in zip(present, itertools.pairwise(edges), strict=True)}

    def thinned(self, stride: int) -> tuple[Floats, Floats, list[slice]]:
        """Inputs, outcome and folds of every `stride`-th row, which keeps every large block in the sample."""
        folds = [slice(-(-fold.start // stride), -(-fold.stop // stride)) for fold in self.folds]
        return self.unit[:, ::stride], self.outcome[::stride], [fold for fold in folds if fold.stop > fold.start]


def arrange(study: Study, basis: Basis, rows: Rows) -> Arranged:
    """The same rows give the same result, in whatever order and units they come."""
    sizes: Ints
    if study.period or rows.person is not None:
        run = _runs_by_time(study, rows) if study.period else _runs_by_person(rows)
        order, sizes = _sorted_by_content(basis, rows, run)[0], np.bincount(run, minlength=FOLDS << _BLOCK_BITS)
    else:
        order, sizes = _dealt(basis, rows)
    starts, runs = np.cumsum(sizes) - sizes, np.flatnonzero(sizes)
    edges = np.unique([*starts[:: 1 << _BLOCK_BITS], len(rows)]).tolist()

    unit, outcome = np.empty(rows.inputs.shape, np.float32), np.empty(len(rows))

    def gather(chunk: slice) -> None:
        unit[:, chunk] = basis.scale(np.array([line[order[chunk]] for line in rows.inputs]))
        outcome[chunk] = basis.scale_outcome(rows.outcome[order[chunk]])

    list(map_chunks(gather, len(rows)))
    return Arranged(
        unit,
        outcome,
        list(itertools.starmap(slice, itertools.pairwise(edges))),
        starts[runs],
        runs % (1 << _BLOCK_BITS),
    )


def _run(fold: Ints, block: Ints) -> Ints:
    return (fold << _BLOCK_BITS | block).astype(np.int16, copy=False)


def _runs_by_person(rows: Rows) -> Ints:
    assert rows.person is not None
    block = (np.cumsum(np.bincount(rows.person) > 0) - 1) % MAX_BLOCKS
    return _run(block % FOLDS, block)[rows.person]


def _runs_by_time(study: Study, rows: Rows) -> Ints:
    assert rows.time is not None and study.period
    fine = _cut(rows.time, rows.time.min(), rows.time.max(), 4096)
    counts = np.bincount(fine)
    # A fold is one long stretch, so that its neighbours give away little of it; but no trend could bridge that.
    pieces = _TREND_PIECES if study.time in study.inputs else FOLDS
    fold = ((np.cumsum(counts) - counts) * pieces // len(rows) % FOLDS).astype(np.int16)
    stretch = _cut(rows.time, *study.period, REPLICATES)
    return _run(fold[fine], _merged(np.bincount(stretch), _FEWEST_ROWS)[stretch])


def _dealt(basis: Basis, rows: Rows) -> tuple[Ints, Ints]:
    """Independent rows in a random order, and the sizes of the runs that they are cut into."""
    order, repeats = _sorted_by_content(basis, rows, None)
    if 100 * repeats**2 > len(rows):  # equal rows that shared a block would look dependent
        np.random.default_rng(0).shuffle(order)
    block = np.arange(MAX_BLOCKS)
    sizes = np.zeros(FOLDS << _BLOCK_BITS, dtype=np.intp)
    sizes[_run(block % FOLDS, block)] = (len(rows) - block + MAX_BLOCKS - 1) // MAX_BLOCKS
    return order, sizes


def _sorted_by_content(basis: Basis, rows: Rows, run: Ints | None) -> tuple[Ints, int]:
    """The order of the rows by run and then by a hash of their values, and how many repeat the one before."""
    keys, index_bits = np.empty(len(rows), dtype=np.uint64), len(rows).bit_length()

    def make_keys(chunk: slice) -> None:
        key = np.zeros(chunk.stop - chunk.start, dtype=np.uint64)
        for line in (*basis.scale(rows.inputs[:, chunk]), basis.scale_outcome(rows.outcome[chunk])):
            key += np.rint(line * 2**24).astype(np.int64).view(np.uint64)
            scramble(key)
        if run is not None:
            key = key >> _RUN_BITS | run[chunk].astype(np.uint64) << 64 - _RUN_BITS
        # Row numbers ride in the low bits, since a sort is several times quicker than an argsort.
        keys[chunk] = key >> index_bits << index_bits | np.arange(chunk.start, chunk.stop, dtype=np.uint64)

    list(map_chunks(make_keys, len(rows)))
    keys.sort()
    repeats = sum(map_chunks(lambda c: int(np.sum(keys[1:][c] ^ keys[:-1][c] < 1 << index_bits)), len(rows) - 1))
    keys &= (1 << index_bits) - 1
    return keys.view(np.int64), repeats


def _merged(sizes: Ints, fewest: int) -> Ints:
    """For each of some consecutive groups, the one that it joins so that none has fewer than `fewest` rows."""
    joined, first, held, last = np.zeros(len(sizes), dtype=np.int16), 0, 0, None
    for i in np.flatnonzero(sizes).tolist():
        first = i if held == 0 else first
        joined[i], held = first, held + sizes[i]
        if held >= fewest:
            held, last = 0, first
    if held and last is not None:
        joined[first:] = last
    return joined


def _cut(time: Floats, first: float, last: float, count: int) -> Ints:
    def work(chunk: slice) -> Ints:
        position = (time[chunk] - first) * (count / (last - first or 1)) + 1e-7  # so that no tie turns on the unit
        return np.minimum(position.astype(np.int16), count - 1)

    return np.concatenate([*map_chunks(work, len(time))])
