"""The features of one input, tabulated on a public lattice and interpolated between its nodes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import DTypeLike

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.columns import Column
from fedrobust.public.kernels import Kernel

CELLS = 512
MAX_PER_INPUT = 200  # more would outrun the lattice
LATTICE = np.linspace(0, 1, CELLS + 1)


@dataclass(frozen=True, eq=False)
class Axis:
    """Functions of one input, orthonormal over the lattice. The first is the constant 1."""

    table: Floats  # a line per function, a column per node

    @cached_property
    def steps(self) -> Floats:
        """The rise from each node to the next."""
        return np.diff(self.table, append=self.table[:, -1:])

    def locate(self, unit: Floats) -> tuple[Ints, Floats]:
        """For values in [0, 1]: the node at or below each, and how far it is towards the next."""
        position = np.multiply(unit, self.table.shape[1] - 1, dtype=float)
        node = np.floor(position)
        position -= node
        return node.astype(np.intp), position

    def __call__(self, unit: Floats, dtype: DTypeLike = float) -> Floats:
        node, onward = self.locate(unit)
        values = self.steps.astype(dtype, copy=False).take(node, axis=1, mode="clip")  # no node is out of bounds
        values *= onward.astype(dtype, copy=False)
        values += self.table.astype(dtype, copy=False).take(node, axis=1, mode="clip")
        return values


def degrees(column: Column) -> Ints:
    """For each feature that a smooth input could have, the number of half waves that it makes over the range."""
    order = np.arange(MAX_PER_INPUT - column.cyclic)
    return order + order % 2 if column.cyclic else order


def axis_for(column: Column, kernel: Kernel, count: int) -> Axis:
    """`count` features for a smooth input; for any other, all that it has."""
    if column.levels:
        size = len(column.levels)
        return _orthonormal(np.column_stack([np.ones(size), np.eye(size)[:, 1:]]))
    if column.linear:
        return Axis(_nystrom(kernel, 2).table[:, [0, -1]])
    return _fourier(count) if column.cyclic else _nystrom(kernel, count)


def _fourier(count: int) -> Axis:
    """On a circle, the Nyström features of every stationary kernel are sines and cosines."""
    order = np.arange(count)
    return _orthonormal(np.cos(2 * np.pi * np.outer(LATTICE, (order + 1) // 2) - np.pi / 2 * (order % 2)))


@lru_cache(maxsize=64)
def _nystrom(kernel: Kernel, count: int) -> Axis:
    """A constant, a line, and the kernel's leading eigenfunctions, less their line, on even landmarks."""
    landmarks, length = np.linspace(0, 1, min(4 * count + 32, CELLS + 1)), kernel.feature_length(count)
    line = np.linalg.qr(np.vander(landmarks, 2))[0]
    without_line = np.eye(len(landmarks)) - line @ line.T
    vectors = np.linalg.eigh(without_line @ kernel(landmarks, landmarks, length) @ without_line)[1]
    vectors = vectors[:, : 1 - count : -1]
    # These eigenvalues are distinct, so fixing each sign leaves nothing to the BLAS build.
    vectors = vectors * np.sign(vectors[-1])
    curves = kernel(LATTICE, landmarks, length) @ (without_line @ vectors)
    return _orthonormal(np.column_stack([np.ones_like(LATTICE), LATTICE, curves]))


def _orthonormal(columns: Floats) -> Axis:
    q, r = np.linalg.qr(columns)
    table = np.ascontiguousarray((q * np.sign(np.diag(r))).T * np.sqrt(len(q)))
    table[0] = 1
    return Axis(table)
