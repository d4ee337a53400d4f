"""The summed releases as one linear system, and its penalised solve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import FREE_PENALTY, basis_for
from fedrobust.public.evidence import REPLICATES, Sums
from fedrobust.public.losses import LOSSES
from fedrobust.public.memory import slow_waves
from fedrobust.public.study import Study

UNDERSMOOTH = 10.0  # other terms get this much less penalty in a test, so that their bias is not taken for an effect


@dataclass(frozen=True)
class Equations:
    """H β = fit, whose right side has an error with covariance noise · noiseᵀ."""

    information: Floats
    fit: Floats
    noise: Floats
    rows: float
    weight: float  # of all rows; a penalty per row is multiplied by it
    freedom: float  # degrees of freedom of the noise's covariance
    row_ratio: float  # if rows were independent and alike, the noise's covariance would be this times H
    density: Floats  # H before any allowance for added noise: where the rows are
    eras: list[tuple[Floats, Floats]]  # H and fit for each part of the period that has data

    @property
    def noise_added(self) -> bool:
        return not np.array_equal(self.density, self.information)

    @staticmethod
    def of(study: Study, sums: Sums) -> "Equations":
        basis, weight = basis_for(study), sums.totals["weight"]
        fits, noise = sums.parts["fit"], sums.parts["replicates"]
        probes = np.split(sums.parts.get("probes", weight * np.eye(basis.size)), fits.shape[1], axis=1)
        information, fit = np.sum(probes, axis=0), fits.sum(axis=1, keepdims=True)
        eras = [era for era in zip(probes, fits.T, strict=True) if era[0][0, 0] > 1e-9 * information[0, 0]]
        if study.model.site_intercepts:
            # Sites took their equations about their own means; this puts them about the means of all.
            means = information[0, :, None] / information[0, 0] * (np.arange(basis.size) > 0)[:, None]
            information, fit, noise = (part + means * part[0] for part in (information, fit, noise))
        information = (information + information.T) / 2
        if not LOSSES[study.loss].convex:
            information, eras = _positive(information), [(_positive(own), own_fit) for own, own_fit in eras]
        if study.shares_clock:
            means = information[:, :1] / information[0, 0]
            noise = slow_waves(noise, np.vstack([noise[0], (noise - means * noise[0])[basis.coarse]]))
            freedom = float(noise.shape[1])
        else:
            blocks = max(weight**2 / sums.totals["block_squares"] - 1, 1)
            noise, freedom = noise / np.sqrt(REPLICATES), 1 / (1 / blocks + 1 / REPLICATES)
        row_ratio = sums.totals["score_squares"] / information[0, 0]
        density = information
        if (added := sums.parts.get("added_noise", np.zeros(1)).ravel()).max() > 0:
            # Generalised least squares: an equation counts for less where the sites' noise outweighs their rows'.
            ratio = max(row_ratio, (noise[0] @ noise[0] - added[0]) / information[0, 0])
            trust = np.linalg.solve(information + np.diag(added.clip(1e-9 * added.max())) / ratio, information).T
            information, fit, noise = trust @ information, trust @ fit, trust @ noise
            information = (information + information.T) / 2
        rows = sums.totals["rows"]
        return Equations(information, fit[:, 0], noise, rows, weight, freedom, row_ratio, density, eras)


def _positive(information: Floats) -> Floats:
    """A loss that is not convex can curve the wrong way in a direction that only a few outlying rows inform."""
    values, vectors = np.linalg.eigh(information)
    return (vectors * np.abs(values)) @ vectors.T


class Smoother:
    """The solve for coefficients `free`·b + Σ root·a, under the penalty Σ|a|²."""

    def __init__(self, equations: Equations, free: Floats, roots: Sequence[Floats]) -> None:
        self.equations = equations
        self.root = np.hstack([free / np.sqrt(FREE_PENALTY * equations.weight), *roots])
        self.root[0, : free.shape[1]] *= 1e3  # so that of a slope and an intercept that look alike, the slope is zero
        self._system = self.root.T @ equations.information @ self.root + np.eye(self.root.shape[1])
        self._scale = 1 / np.sqrt(np.diag(self._system))

    @cached_property
    def gain(self) -> Floats:
        """R·(RᵀHR + I)⁻¹, for the prior's root R. Its columns are the bias that each coordinate of the prior leaves."""
        return self._solve(self.root.T).T

    def __call__(self, right_side: Floats) -> Floats:
        # Not through `gain`: where inputs are collinear, an inverse loses half the digits.
        return self.root @ self._solve(self.root.T @ right_side)

    def _solve(self, right_side: Floats) -> Floats:
        balanced = self._system * self._scale * self._scale[:, None]
        return (np.linalg.solve(balanced, (right_side.T * self._scale).T).T * self._scale).T

    def leftover(self, directions: Floats) -> Floats:
        """What this smoother cannot explain of each column, as coefficients."""
        return directions - self(self.equations.information @ directions)
