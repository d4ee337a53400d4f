"""Was this person in the study? The coordinator knows their rows, and the population."""

import numpy as np
from scipy.stats import rankdata

from benchmarks.audit_tracers import PrivateTracer, Tracer
from benchmarks.audit_view import protected, received
from benchmarks.scenarios import additive, unit_study
from fedrobust.tables.rows import Rows

_RIDGES = (1e-1, 1e-2, 1e-3, 1e-6)  # relative to the largest variance between people


def generated(inputs, people, features=None, joint=False, visits=5):
    """A study and its population. Inputs are bell-shaped; the first varies within a person, the others do not."""
    rng, person = np.random.default_rng(0), np.arange(people).repeat(visits)
    x = rng.beta(3, 3, (inputs, people))[:, person]
    x[0] = rng.beta(3, 3, len(person))
    y = additive(x) + 0.4 * rng.standard_normal(people)[person] + 0.3 * rng.standard_normal(len(person))
    study = unit_study(inputs, joint, person="id", model={"features": features})
    return study.replace(columns=study.to_dict()["columns"] | {"y": {"range": [-3, 5]}}), Rows(x, y.clip(-3, 5), person)


def auc(scores, member):
    """The chance that a member scores above an outsider."""
    members = member.sum()
    return (rankdata(scores)[member].mean() - (members + 1) / 2) / (len(member) - members)


def attacks(tracer, total, candidates):
    """Scores from several attacks on each candidate alone, and from several that know half of them are members."""
    channels, surpluses, alone, listed = tracer.channels, tracer.read(total), tracer.more_scores(total, candidates), []
    for used in {(0,), tuple(range(len(channels)))[:2], tuple(range(len(channels)))}:
        places = np.hstack([channels[i].places[candidates] for i in used])
        surplus = np.concatenate([surpluses[i] for i in used])
        variances = np.concatenate([channels[i].variances for i in used])
        for ridge in _RIDGES:
            noise = np.concatenate([channels[i].noise + ridge * channels[i].variances[0] for i in used])
            scaled = places / np.sqrt(variances + noise)
            alone.append(scaled @ (surplus / np.sqrt(variances + noise)) / np.linalg.norm(scaled, axis=1))
            # Least squares for each candidate's weight in the sum, about one half.
            target = surplus - places.sum(axis=0) / 2
            listed.append(_ridge_solve(places / np.sqrt(noise), target / np.sqrt(noise), 2 * len(candidates)))
    return alone, [*listed, *alone]


def sites_of(rows, people, sizes):
    """The first of `people`, in sites of these sizes."""
    return [rows.select(np.isin(rows.person, own)) for own in np.split(people, np.cumsum(sizes))[:-1]]


def membership(study, rows, sizes, protection, known, targets):
    """The AUC alone and with a list. The coordinator trains on the first `known` people, who are never members."""
    (study, policy), people = protected(study, protection, len(sizes)), sum(sizes)
    tracer = PrivateTracer(study, rows, known, people) if study.privacy else Tracer(study, rows, known, sizes, policy)
    rng, member, found = np.random.default_rng(1), np.arange(2 * people) < people, []
    for _ in range(min(max(targets // people, 2), 100)):
        candidates = rng.permutation(np.arange(known, rows.people))[: 2 * people]
        total = received(study, policy, sites_of(rows, candidates, sizes))
        if total is not None:
            found.append([[auc(scores, member) for scores in kind] for kind in attacks(tracer, total, candidates)])
    return tuple(_best(np.array(kind)) for kind in zip(*found, strict=True))


def _best(aucs):
    """Each run's attack is the one that did best in the other runs, so that luck is not counted."""
    return float(np.mean([own[(aucs.sum(axis=0) - own).argmax()] for own in aucs]))


def _ridge_solve(lines, target, ridge):
    """The weights of `lines` that best make up `target`, through the smaller of the two Gram matrices."""
    if len(lines) < len(target):
        return np.linalg.solve(lines @ lines.T + ridge * np.eye(len(lines)), lines @ target)
    return lines @ np.linalg.solve(lines.T @ lines + ridge * np.eye(len(target)), target)
