"""Kernels on inputs scaled to the unit interval."""

from abc import ABC, abstractmethod

import numpy as np

from fedrobust.public.arrays import Floats


class Kernel(ABC):
    """A kernel on one input. On joint inputs it is the product over them, unless it is `Radial`."""

    has_length = True

    @abstractmethod
    def __call__(self, a: Floats, b: Floats, length: float, cyclic: bool = False) -> Floats:
        """The matrix of k(aᵢ, bⱼ)."""

    def feature_length(self, count: int) -> float:
        """The length scale at which `count` features are built. Those built too short fit smooth curves badly."""
        return 1.0


def _distance(a: Floats, b: Floats, cyclic: bool) -> Floats:
    gap = np.abs(a[:, None] - b)
    return np.abs(np.sin(np.pi * gap)) / np.pi if cyclic else gap  # the chord, on a circle of circumference 1


class Gaussian(Kernel):
    """exp(−r²/2), where r is the distance in length scales"""

    def __call__(self, a: Floats, b: Floats, length: float, cyclic: bool = False) -> Floats:
        return np.exp(-((_distance(a, b, cyclic) / length) ** 2) / 2)

    def feature_length(self, count: int) -> float:
        return 2 / count


class Matern(Kernel):
    """Matérn 5/2: (1 + r + r²/3) · exp(−r), where r is √5 times the distance in length scales"""

    def __call__(self, a: Floats, b: Floats, length: float, cyclic: bool = False) -> Floats:
        r = np.sqrt(5) * _distance(a, b, cyclic) / length
        return (1 + r + r * r / 3) * np.exp(-r)

    def feature_length(self, count: int) -> float:
        return 8 / count


class Spline(Kernel):
    """1 + B₁(a)B₁(b) + B₂(a)B₂(b)/4 − B₄(|a − b|)/24 in Bernoulli polynomials; cyclic, 1 − B₄(|a − b|)/24

    Its norm is ∫f″², apart from the line: the cubic smoothing spline. A length scale ℓ only weighs the
    parts, by 1/ℓ² and 1/ℓ⁴, which sets how much a joint term's interactions cost.
    """

    has_length = False

    def __call__(self, a: Floats, b: Floats, length: float, cyclic: bool = False) -> Floats:
        gap = np.abs(a[:, None] - b)
        bend = (1 / 30 - (gap * (1 - gap)) ** 2) / 24
        if cyclic:
            return 1 + bend / length**4
        bend += np.outer(a * a - a + 1 / 6, b * b - b + 1 / 6) / 4
        return 1 + np.outer(a - 0.5, b - 0.5) / length**2 + bend / length**4


class Radial(Spline):
    """Thin-plate: r² log r / 8π on two inputs and −r / 8π on more; on one input it is the cubic spline"""

    def joint(self, points: Floats) -> Floats:
        """The kernel between all pairs of points, which are the columns."""
        r = np.sqrt(sum((line[:, None] - line) ** 2 for line in points))
        return (r * r * np.log(r, out=np.zeros_like(r), where=r > 0) if len(points) == 2 else -r) / (8 * np.pi)


KERNELS: dict[str, Kernel] = {"gaussian": Gaussian(), "matern": Matern(), "spline": Spline(), "thin-plate": Radial()}
