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
_TREND_PIECES = 100  # of time, dealt into the folds in turn, where time is an input
# The coordinator reads stretches and eras one by one, so none may come down to a row or two.
_FEWEST_ROWS, _FEWEST_ROWS_IN_ERA = 5, 50
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Arranged:
    """Scaled rows, sorted by fold and then by block."""

    unit: Floats
    outcome: Floats
    folds: list[slice]
    run_starts: Ints  # where each run of rows with one fold and one block begins
    run_blocks: Ints

    def eras(self, count: int) -> dict[int, slice]:
        """The rows of each of `count` equal parts of the period. Only where folds are stretches of time."""
        sizes = np.diff(self.run_starts, append=len(self.outcome))
        era = self.run_blocks * count // REPLICATES
        era = _merged(np.bincount(era, sizes).astype(int), _FEWEST_ROWS_IN_ERA)[era]
        present, first = np.unique(era, return_index=True)
        edges = [*self.run_starts[first], len(self.outcome)]
        return {int(i): slice(*ends) for i, ends in zip(present, itertools.pairwise(edges), strict=True)}

    def thinned(self, stride: int) -> tuple[Floats, Floats, list[slice]]:
        """Inputs, outcome and folds of every `stride`-th row, which keeps every large block in the sample."""
        folds = [slice(-(-fold.start // stride), -(-fold.stop // stride)) for fold in self.folds]
        return self.unit[:, ::stride], self.outcome[::stride], [fold for fold in folds if fold.stop > fold.start]


def arrange(study: Study, basis: Basis, rows: Rows) -> Arranged:
    """The same rows give the same result, in whatever order and units they come."""
    keys = np.empty(len(rows), dtype=np.uint64)

    def hash_rows(chunk: slice) -> None:
        key = np.zeros(chunk.stop - chunk.start, dtype=np.uint64)
        for line in (*basis.scale(rows.inputs[:, chunk]), basis.scale_outcome(rows.outcome[chunk])):
            key += np.rint(line * 2**24).astype(np.int64).view(np.uint64)
            scramble(key)
        keys[chunk] = key

    list(map_chunks(hash_rows, len(rows), _CHUNK))
    block, fold = _blocks_and_folds(study, rows, keys)
    run = fold.astype(np.uint16) << 10 | block.astype(np.uint16)
    keys >>= np.uint64(13)
    keys |= run.astype(np.uint64) << np.uint64(51)
    order = _sorted_order(keys)
    sizes = np.bincount(run, minlength=FOLDS << 10)
    starts, runs = np.cumsum(sizes) - sizes, np.flatnonzero(sizes)
    edges = np.unique([*starts[:: 1 << 10], len(rows)]).tolist()

    unit, outcome = np.empty(rows.inputs.shape), np.empty(len(rows))

    def gather(chunk: slice) -> None:
        unit[:, chunk] = basis.scale(np.array([line[order[chunk]] for line in rows.inputs]))
        outcome[chunk] = basis.scale_outcome(rows.outcome[order[chunk]])

    list(map_chunks(gather, len(rows), _CHUNK))
    return Arranged(unit, outcome, list(itertools.starmap(slice, itertools.pairwise(edges))), starts[runs], runs & 1023)


def _sorted_order(keys: np.ndarray) -> Ints:
    """An argsort that is several times quicker: row numbers ride in the keys' low bits. It uses up `keys`."""
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    keys &= ~low
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    keys &= low
    return keys.view(np.int64)


def _blocks_and_folds(study: Study, rows: Rows, hashes: np.ndarray) -> tuple[Ints, Ints]:
    if study.period and rows.time is not None:
        fine = _cut(rows.time, rows.time.min(), rows.time.max(), 4096)
        counts = np.bincount(fine)
        # A fold is one long stretch, so that its neighbours give away little of it; but no trend could bridge that.
        pieces = _TREND_PIECES if study.time in study.inputs else FOLDS
        piece = (np.cumsum(counts) - counts) * pieces // len(rows)
        stretch = _cut(rows.time, *study.period, REPLICATES)
        return _merged(np.bincount(stretch), _FEWEST_ROWS)[stretch], (piece % FOLDS).astype(np.int16)[fine]
    if rows.person is not None:
        rank = np.cumsum(np.bincount(rows.person) > 0) - 1
        block = (rank % MAX_BLOCKS).astype(np.int16)[rows.person]
    else:
        # Dealt at random: equal rows must not all share a block, nor be spread evenly over blocks.
        deck = np.random.default_rng(0).permuted(np.resize(np.arange(MAX_BLOCKS, dtype=np.int16), len(rows)))
        block = np.empty_like(deck)
        block[_sorted_order(hashes.copy())] = deck
    return block, block % FOLDS


def _merged(sizes: Ints, fewest: int) -> Ints:
    """For each of some consecutive groups, the one that it joins so that none has fewer than `fewest` rows."""
    joined, first, held, last = np.zeros(len(sizes), dtype=np.int16), 0, 0, None
    for i in np.flatnonzero(sizes):
        first = i if held == 0 else first
        joined[i], held = first, held + sizes[i]
        if held >= fewest:
            held, last = 0, first
    if held and last is not None:
        joined[first:] = last
    return joined


def _cut(time: Floats, first: float, last: float, count: int) -> Ints:
    position = (time - first) * (count / (last - first or 1)) + 1e-7  # the slack keeps ties from turning on the unit
    return np.minimum(position.astype(np.int16), count - 1)
