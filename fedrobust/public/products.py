"""Products with a term's features that never form them.

With one input, coefficients fold into the axis's table, and rows are binned on its lattice. With more, the last
input is contracted by a matrix product, which leaves far fewer products to form.
"""

import itertools

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.axes import Axis
from fedrobust.public.basis import Basis
from fedrobust.public.terms import TermBasis


def chunk_rows(basis: Basis) -> int:
    """How many rows to pass at once, so that the work stays in cache."""
    return 1 << 15 if all(len(term.axes) == 1 for term in basis.terms) else 1 << 13


def times(basis: Basis, unit: Floats, coefficients: Floats) -> Floats:
    """Each row's φᵀβ."""
    total = np.full(unit.shape[1], coefficients[0])
    for term in basis.terms:
        own, lines = coefficients[term.features], unit[term.input_lines]
        if len(term.axes) == 1:
            total += Axis(own[None] @ term.axes[0].table[1:])(lines[0])[0]
            continue
        leads, last = _factored(term, lines)
        matrix = np.zeros((len(leads), len(last)))
        matrix[term.run_of[1:], term.factors[1:, -1]] = own
        total += np.einsum("ij,ij->j", leads, matrix @ last)
    return total


def sums(basis: Basis, unit: Floats, values: Floats, starts: Ints) -> Floats:
    """Σ value · φ, in a column for each run of rows that begins at one of `starts`."""
    total = np.empty((basis.size, len(starts)))
    total[0] = np.add.reduceat(values, starts)
    edges = np.append(starts, len(values))
    run = np.repeat(np.arange(len(starts)), np.diff(edges)) if len(starts) > 1 else None
    for term in basis.terms:
        lines = unit[term.input_lines]
        if len(term.axes) == 1:
            total[term.features] = _binned(term.axes[0], lines[0], values, run, len(starts))[1:]
            continue
        leads, last = _factored(term, lines)
        last *= values
        matrices = np.array([leads[:, a:b] @ last[:, a:b].T for a, b in itertools.pairwise(edges)])
        total[term.features] = matrices[:, term.run_of[1:], term.factors[1:, -1]].T
    return total


def additive_gram(basis: Basis, unit: Floats, weights: Floats | None = None) -> Floats:
    """Σ weight · φφᵀ, exactly, from counts on each pair of lattices. Every term must have one input."""
    located = [term.axes[0].locate(line) for term, line in zip(basis.terms, unit, strict=True)]
    gram = np.empty((basis.size, basis.size))
    for i, j in itertools.combinations_with_replacement(range(len(located)), 2):
        (node_a, a), (node_b, b), first, second = located[i], located[j], basis.terms[i], basis.terms[j]
        left, right = first.axes[0], second.axes[0]
        shape = (left.table.shape[1], right.table.shape[1] if i != j else 1)
        cell, block = node_a * shape[1] + node_b if i != j else node_a, np.zeros((first.size + 1, second.size + 1))
        a = a if weights is None else weights * a
        for moment, rows, columns in (
            (weights, left.table, right.table),
            (a, left.steps, right.table),
            (b if weights is None else weights * b, left.table, right.steps),
            (a * b, left.steps, right.steps),
        ):
            counts = np.bincount(cell, moment, shape[0] * shape[1]).reshape(shape).astype(float, copy=False)
            block += (rows @ counts if i != j else rows * counts.T) @ columns.T
        where = np.ix_(np.r_[0, first.features], np.r_[0, second.features])
        gram[where] = gram.T[where] = block
    return gram


def _binned(axis: Axis, unit: Floats, values: Floats, run: Ints | None, runs: int) -> Floats:
    node, onward = axis.locate(unit)
    nodes = axis.table.shape[1]
    cell = node if run is None else node + nodes * run
    at, beyond = (np.bincount(cell, part, runs * nodes).reshape(runs, nodes).T for part in (values, values * onward))
    return axis.table @ at + axis.steps @ beyond


def _factored(term: TermBasis, unit: Floats) -> tuple[Floats, Floats]:
    """The distinct products over all inputs but the last, and the last input's features."""
    *others, last = (axis(line) for axis, line in zip(term.axes, unit, strict=True))
    prefixes = term.factors[term.factors[:, -1] == 0]
    leads = others[0][prefixes[:, 0]]
    for i, values in enumerate(others[1:], 1):
        leads *= values[prefixes[:, i]]
    return leads, last
