"""The coordinator's model of what each person of a population would add to the sum."""

from unittest.mock import patch

import numpy as np
from scipy.special import ndtr

from benchmarks.audit_view import View
from benchmarks.scenarios import federate
from fedrobust.public.basis import basis_for
from fedrobust.public.evidence import REPLICATES
from fedrobust.public.losses import LOSSES
from fedrobust.public.noise import share_scale
from fedrobust.public.privacy import Layout
from fedrobust.site import perturb
from fedrobust.site.blocks import Arranged, arrange
from fedrobust.site.blur import blurred
from fedrobust.site.contribution import Contribution
from fedrobust.site.fit import fit_site
from fedrobust.site.policy import NO_PROTECTION
from fedrobust.site.private import row_vectors

_BLUR_DRAWS = 32
_HUBER = LOSSES["huber"].efficient_threshold


class Channel:
    """One part of the sum, on the axes along which the first `known` people vary most.

    `expected` has a line for each person. `noise` gives the variance, for each person, that they cannot explain.
    """

    def __init__(self, expected, known, noise, axes=1500):
        self.mean = expected.mean(axis=0, dtype=float)
        centred = expected - self.mean
        sample, wide = centred[:known], centred.shape[1] > known
        values, vectors = np.linalg.eigh(sample @ sample.T if wide else sample.T @ sample)
        kept = np.flatnonzero(values > 1e-11 * values[-1])[::-1][:axes]
        self.axes = (vectors[:, kept] / np.sqrt(values[kept])).T @ sample if wide else vectors[:, kept].T
        self.places = centred @ self.axes.T
        self.variances, self.noise = self.places.var(axis=0), np.broadcast_to(noise(self.axes), len(kept))

    def surplus(self, total, people):
        """The sum, less what that many typical people would give."""
        return self.axes @ (total - people * self.mean)


def reference_curve(study, rows, known):
    return federate(study.replace(privacy=None, sites={}), [rows.select(rows.person < known)], NO_PROTECTION)


class PrivateTracer:
    def __init__(self, study, rows, known, people):
        layout, self.people = Layout(study), people
        vectors = row_vectors(layout, rows.inputs, rows.outcome) / np.sqrt(np.bincount(rows.person))[rows.person]
        order = rows.person.argsort(kind="stable")
        added = _squares(vectors[:, order], np.bincount(rows.person)) * layout.gains[: len(layout.triangle[0])]
        self.channels = [Channel(added, known, lambda _: len(study.sites) * share_scale(study) ** 2 / people)]

    def read(self, total):
        return [self.channels[0].surplus(total.table[:, 0], self.people)]

    def more_scores(self, total, candidates):
        return []


class Tracer:
    """Reads the probes, the fit and the replicates' covariance. It knows the defence, and rehearses it."""

    def __init__(self, study, rows, known, sizes, policy):
        basis, people = basis_for(study), sum(sizes)
        self.study, self.people = study, people
        self.curve = reference_curve(study, rows, known).estimate.coefficients
        own, weights, blur, noise = _rehearsal(study, rows, max(sizes), policy)
        features, rng = basis(own.unit), np.random.default_rng(2)
        residuals = own.outcome - self.curve @ features
        spread = 1.48 * np.median(np.abs(residuals))
        scores = weights * residuals.clip(-_HUBER * spread, _HUBER * spread)
        # A row adds to the probes if its residual is inside the threshold, and its site's curve can only be guessed.
        doubt = max(np.sqrt(8 / max(sizes)), 0.2)
        slopes = weights * (0.02 + 0.98 * ndtr((_HUBER - np.abs(residuals) / spread) / doubt))

        self.scores = np.add.reduceat(features * scores, own.run_starts, axis=1).T
        self.covariance = self.scores.T @ self.scores / len(self.scores) + np.diag(noise)
        values, vectors = np.linalg.eigh(self.covariance)
        self.whitening = vectors / np.sqrt(values + 1e-7 * values[-1])
        self.white_noise = self.whitening.T * noise @ self.whitening
        self.triangle = np.triu_indices(basis.size)
        self.isometry = np.where(np.equal(*self.triangle), 1, np.sqrt(2)).astype(np.float32)

        def draw():
            moved = basis(blurred(basis, own, blur, rng))
            white = (np.add.reduceat(moved * scores, own.run_starts, axis=1).T @ self.whitening).astype(np.float32)
            products = white[:, self.triangle[0]] * white[:, self.triangle[1]] * self.isometry
            return np.array([_squares(moved * np.sqrt(slopes), own.run_sizes), products])

        draws = _BLUR_DRAWS if blur else 1
        probes, products = expected = sum(draw() for _ in range(draws)) / draws
        scatter = draw() - expected
        self.channels = [
            Channel(probes, known, lambda axes: np.mean((scatter[0] @ axes.T) ** 2, axis=0)),
            Channel(self.scores @ self.whitening, known, lambda axes: np.sum(axes @ self.white_noise * axes, axis=1)),
            Channel(products, known, lambda a: np.mean((scatter[1] @ a.T) ** 2, axis=0) + 2 * people / REPLICATES, 300),
        ]

    def read(self, total):
        view, (probes, _, products) = View.of(self.study, total), self.channels
        scale = self.people * probes.mean[0] / view.gram[0, 0]
        white = self.whitening.T @ view.replicates
        seen, diagonal = (white @ white.T)[self.triangle] * self.isometry, np.equal(*self.triangle)
        noise = self.white_noise[self.triangle] * self.isometry
        seen *= np.sum((products.mean + noise)[diagonal]) / np.sum(seen[diagonal])
        parts = [
            scale * view.gram[self.triangle],
            scale * (view.fit - view.gram @ self.curve) @ self.whitening,
            self.people * (seen - noise),
        ]
        return [channel.surplus(part, self.people) for channel, part in zip(self.channels, parts, strict=True)]

    def more_scores(self, total, candidates):
        """A member's score is one of those that the replicates mix, and so lies within their spread."""
        replicates, scores = View.of(self.study, total).replicates, self.scores[candidates].T
        seen, usual = (
            np.sum(scores * np.linalg.solve(c + 1e-6 * np.trace(c) * np.eye(len(c)), scores), axis=0)
            for c in (replicates @ replicates.T, self.covariance)
        )
        return [usual / seen]


def _rehearsal(study, rows, site_size, policy):
    """The population in sites of this size: its rows by person, their weights, the blur, and the noise per person."""
    basis, order = basis_for(study), rows.person.argsort(kind="stable")
    sizes, weights = np.bincount(rows.person), np.ones(len(rows))
    unit, outcome = basis.scale(rows.inputs[:, order]), basis.scale_outcome(rows.outcome[order])
    everyone = Arranged(unit, outcome, [], np.cumsum(sizes) - sizes, np.arange(len(sizes)))
    if not policy.adds_noise(study):
        return everyone, weights, 0.0, np.zeros(basis.size)
    blurs, noises, rng = [], [], np.random.default_rng(3)
    for first in range(0, len(sizes) - site_size + 1, site_size):
        site = rows.select((first <= rows.person) & (rows.person < first + site_size))
        own = arrange(study, basis, site)
        fit = fit_site(basis, own)
        with patch.object(perturb, "blurred", wraps=blurred) as spy:
            sent = perturb.perturbed(basis, site, own, fit, Contribution.exact(own, fit, rng), len(study.sites), rng)
        blurs.append(spy.call_args.args[2] if sent.blur_error.any() else 0.0)
        noises.append(sent.noise / site_size)
        here = everyone.run_starts[first] + np.arange(len(site))
        matched = here[np.lexsort([*unit[:, here].astype(np.float32), outcome[here]])]
        weights[matched] = sent.weights[np.lexsort([*own.unit, own.outcome])]
    return everyone, weights, float(np.mean(blurs)), np.median(noises, axis=0)


def _squares(vectors, sizes):
    """The upper triangle of Σ v·vᵀ, for each run of columns."""
    triangle, runs = np.triu_indices(len(vectors)), np.split(vectors.T.astype(np.float32), np.cumsum(sizes)[:-1])
    return np.array([(run.T @ run)[triangle] for run in runs])
