"""Was this person in the study? The coordinator knows their rows, and a sample of the population."""

import numpy as np
from scipy.stats import rankdata

from benchmarks.audit_view import SITES, equations, protected, received
from benchmarks.private_fit import dealt
from benchmarks.scenarios import additive, federate, unit_study
from fedrobust.coordinator.combine import combine
from fedrobust.public.basis import basis_for
from fedrobust.public.noise import share_scale
from fedrobust.public.privacy import Layout
from fedrobust.site.private import row_vectors
from fedrobust.tables.rows import Rows

_RIDGES = (1e-1, 1e-2, 1e-3, 1e-5, 1e-8)  # relative to the largest variance between people


def generated(inputs, people, features=None, visits=5):
    """A study and its population. Inputs are bell-shaped; the first varies within a person, the others do not."""
    rng, person = np.random.default_rng(0), np.arange(people).repeat(visits)
    x = rng.beta(3, 3, (inputs, people))[:, person]
    x[0] = rng.beta(3, 3, len(person))
    y = additive(x) + 0.4 * rng.standard_normal(people)[person] + 0.3 * rng.standard_normal(len(person))
    study = unit_study(inputs, person="id", model={"features": features})
    return study.replace(columns=study.to_dict()["columns"] | {"y": {"range": [-3, 5]}}), Rows(x, y.clip(-3, 5), person)


def auc(scores, member):
    """The chance that a member scores above an outsider."""
    members = member.sum()
    return (rankdata(scores)[member].mean() - (members + 1) / 2) / (len(member) - members)


class Tracer:
    """Knows what each person of the population would add to the sum, and how the first `known` of them vary.

    With `by_slope`, a row adds to the probes only if its residual is inside Huber's threshold. That is nearer to what
    sites do, but the coordinator can only guess their residuals, so it tries both ways.
    """

    def __init__(self, study, rows, known, by_slope=False):
        self.study, basis = study, basis_for(study)
        self.triangle = np.triu_indices(basis.size + 1)
        exact, weights = study.replace(privacy=None, sites={}), np.ones(len(rows))
        self.reference = federate(exact, [rows.select(rows.person < known)])
        if study.privacy:
            layout = Layout(study)
            vectors = row_vectors(layout, rows.inputs, rows.outcome) / np.sqrt(np.bincount(rows.person))[rows.person]
            gains, self.noise = layout.gains[: len(self.triangle[0])], SITES * share_scale(study) ** 2
        else:
            features = basis(basis.scale(rows.inputs))
            residuals = basis.scale_outcome(rows.outcome) - self.reference.estimate.coefficients @ features
            self.spread, self.noise = 1.48 * np.median(np.abs(residuals)), 0.0
            vectors = np.vstack([features, (residuals / self.spread).clip(-1.345, 1.345) / 0.82])  # Huber's ψ / mean ψ′
            if by_slope:
                weights = (np.abs(residuals) <= 1.345 * self.spread) / 0.82
            gains = np.r_[np.ones(len(self.triangle[0]) - 1), 0]
        own = np.split(rows.person.argsort(kind="stable"), np.cumsum(np.bincount(rows.person))[:-1])
        self.scores = np.array([vectors[:-1, i] @ vectors[-1, i] for i in own])
        added = np.array([((vectors[:, i] * weights[i]) @ vectors[:, i].T)[self.triangle] for i in own])
        added[:, np.flatnonzero(self.triangle[1] == basis.size)[:-1]] = self.scores
        added *= gains
        self.score_covariance = self.scores[:known].T @ self.scores[:known] / known
        self.mean = added[:known].mean(axis=0)
        _, spreads, self.axes = np.linalg.svd(added[:known] - self.mean, full_matrices=False)
        self.variances, self.places = spreads**2 / known, (added - self.mean) @ self.axes.T

    def surplus(self, total, people):
        """The sum, less what that many typical people would give."""
        if self.study.privacy:
            return self.axes @ (total.table[:, 0] - people * self.mean)
        gram, fit, _ = equations(self.study, total)
        moments = np.pad(gram, (0, 1))
        moments[:-1, -1] = (fit - gram @ self.reference.estimate.coefficients) / self.spread
        return self.axes @ (moments[self.triangle] - people * self.mean)

    def attacks(self, total, candidates):
        """Scores from several attacks on each candidate alone, and from several that know half of them are members."""
        people = len(candidates) // 2
        surplus, alone, listed = self.surplus(total, people), [], []
        for ridge in _RIDGES:
            floor = ridge * self.variances[0] + self.noise / people
            scale = 1 / np.sqrt(self.variances + floor)
            places, target = self.places[candidates] * scale, surplus * scale
            alone.append(places @ target / np.linalg.norm(places, axis=1))
            # Least squares for each candidate's weight in the sum, about one half.
            places, target = self.places[candidates], surplus - self.places[candidates].sum(axis=0) / 2
            listed.append(_ridge_solve(places, target, 4 * people * floor))
        if not self.study.privacy:
            # A member's score is one of those that the replicates mix, and so lies within their spread.
            replicates, scores = equations(self.study, total)[2], self.scores[candidates].T
            covariances = (replicates @ replicates.T, self.score_covariance)
            seen, usual = (np.sum(scores * _ridge_inverse(c, scores), axis=0) for c in covariances)
            alone.append(usual / seen)
        return np.array(alone), np.array([*listed, *alone])


def membership(study, rows, sizes, protection, known, targets):
    """By number of people: AUC alone, AUC with a list, the fit's error, and the share of studies answered."""
    study, policy = protected(study, protection)
    tracers = [Tracer(study, rows, known, by_slope) for by_slope in ([False] if study.privacy else [False, True])]
    rng, figures = np.random.default_rng(1), {}
    points = rows.inputs[:, rows.person < known][:, ::10]
    truth = tracers[0].reference.predict_inputs(points)["fit"]
    for people in sizes:
        member, runs, found, errors = np.arange(2 * people) < people, min(max(targets // people, 2), 40), [], []
        for _ in range(runs):
            candidates = rng.permutation(np.arange(known, rows.people))[: 2 * people]
            total = received(study, policy, dealt(rows.select(np.isin(rows.person, candidates[member])), SITES))
            if total is None:
                continue
            kinds = zip(*(tracer.attacks(total, candidates) for tracer in tracers), strict=True)
            found.append([[auc(scores, member) for scores in np.vstack(kind)] for kind in kinds])
            if len(errors) < 6:
                errors.append(np.mean((combine(study, total, "abc").predict_inputs(points)["fit"] - truth) ** 2))
        best = [_best(np.array(kind)) for kind in zip(*found, strict=True)] if len(found) > 1 else [np.nan] * 2
        figures[people] = (*best, np.sqrt(np.median(errors)) if errors else np.nan, len(found) / runs)
    return figures


def _best(aucs):
    """Each run's attack is the one that did best in the other runs, so that luck is not counted."""
    return float(np.mean([own[(aucs.sum(axis=0) - own).argmax()] for own in aucs]))


def _ridge_solve(lines, target, ridge):
    """The weights of `lines` that best make up `target`, through the smaller of the two Gram matrices."""
    if len(lines) < len(target):
        return np.linalg.solve(lines @ lines.T + ridge * np.eye(len(lines)), lines @ target)
    return lines @ np.linalg.solve(lines.T @ lines + ridge * np.eye(len(target)), target)


def _ridge_inverse(covariance, columns):
    return np.linalg.solve(covariance + 1e-6 * np.trace(covariance) * np.eye(len(covariance)), columns)
