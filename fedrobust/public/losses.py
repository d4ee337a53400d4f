"""Losses, each scaled so that it is r²/2 near zero.

A loss is written for residuals in units of its threshold h, so the loss of a residual r is h² · value(r/h).
"""

from abc import ABC, abstractmethod

import numpy as np

from fedrobust.public.arrays import Floats


class Loss(ABC):
    efficient_threshold: float  # in standard deviations; gives 95% efficiency on normal noise
    convex = True

    @abstractmethod
    def value(self, u: Floats) -> Floats: ...

    @abstractmethod
    def score(self, u: Floats) -> Floats:
        """ψ, the derivative of the value."""

    @abstractmethod
    def slope(self, u: Floats) -> Floats:
        """ψ′, the derivative of the score."""


class Squared(Loss):
    """u²/2"""

    efficient_threshold = 1.0  # any threshold gives the same loss

    def value(self, u: Floats) -> Floats:
        return u * u / 2

    def score(self, u: Floats) -> Floats:
        return u

    def slope(self, u: Floats) -> Floats:
        return np.ones_like(u)


class Huber(Loss):
    """u²/2 up to |u| = 1, then |u| − 1/2"""

    efficient_threshold = 1.345

    def value(self, u: Floats) -> Floats:
        clipped = self.score(u)
        return clipped * (u - clipped / 2)

    def score(self, u: Floats) -> Floats:
        return u.clip(-1, 1)

    def slope(self, u: Floats) -> Floats:
        return (np.abs(u) <= 1).astype(u.dtype)


class Fair(Loss):
    """|u| − log(1 + |u|)"""

    efficient_threshold = 1.3998

    def value(self, u: Floats) -> Floats:
        return np.abs(u) - np.log1p(np.abs(u))

    def score(self, u: Floats) -> Floats:
        return u / (1 + np.abs(u))

    def slope(self, u: Floats) -> Floats:
        return 1 / (1 + np.abs(u)) ** 2


class Cauchy(Loss):
    """log(1 + u²/2)"""

    efficient_threshold = 1.6864
    convex = False

    def value(self, u: Floats) -> Floats:
        return np.log1p(u * u / 2)

    def score(self, u: Floats) -> Floats:
        return u / (1 + u * u / 2)

    def slope(self, u: Floats) -> Floats:
        return (1 - u * u / 2) / (1 + u * u / 2) ** 2


class Correntropy(Loss):
    """1 − exp(−u²/2)"""

    efficient_threshold = 2.1104
    convex = False

    def value(self, u: Floats) -> Floats:
        return -np.expm1(-u * u / 2)

    def score(self, u: Floats) -> Floats:
        return u * np.exp(-u * u / 2)

    def slope(self, u: Floats) -> Floats:
        return (1 - u * u) * np.exp(-u * u / 2)


LOSSES: dict[str, Loss] = {
    "huber": Huber(),
    "cauchy": Cauchy(),
    "fair": Fair(),
    "correntropy": Correntropy(),
    "squared": Squared(),
}
