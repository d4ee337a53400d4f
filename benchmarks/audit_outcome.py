"""What was this person's outcome? Read from one sum where they stand out, or from the difference of two."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.audit_view import SITES, View, features_at, protected, received
from benchmarks.private_fit import dealt
from fedrobust import Study
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import Refusal
from fedrobust.site import answer
from fedrobust.site.folder import SiteFolder
from fedrobust.tables.rows import Rows, pool

USUAL, SPREAD = 90, 13  # of heart rate between people with the same inputs
COLUMNS = {"HR": {"range": [30, 170]}, "Age": {"range": [15, 90]}, "Ward": {"levels": ["a", "b"]}}
COLUMNS["Sex"] = {"levels": ["f", "m"]}
BY_AGE = Study.from_dict({"outcome": "HR", "terms": ["Age"], "person": "id", "columns": COLUMNS})
BY_LEVELS = BY_AGE.replace(terms=[["Ward", "Sex"]])
PRYING = BY_AGE.replace(model={"features": 100, "length_scale": 0.03, "penalty": 1e-6, "threshold": 3})
NARROWER = BY_AGE.replace(columns=COLUMNS | {"Age": {"range": [15, 80]}})


def patients(inputs, rng):
    inputs = np.atleast_2d(inputs).astype(float)
    return Rows(inputs, rng.normal(USUAL, SPREAD, inputs.shape[1]).clip(30, 170), np.arange(inputs.shape[1]))


def crowd(people, rng, sites=SITES):
    return dealt(patients(rng.uniform(20, 79, people), rng), sites)


def joined(sites, more):
    return [pool([sites[0], more]), *sites[1:]]


def aged_90(people, rng, company=(), sites=SITES, study=BY_AGE):
    target = patients([90], rng)
    others = joined(crowd(people, rng, sites), patients(company, rng))
    ages, rates = pool(others).inputs[0], pool(others).outcome
    return study, joined(others, target), target, rates[ages.argsort()[-2:]].mean()


def read_often(people, rng):
    """Everyone has one reading, but the target has twenty, all alike."""
    study, (first, *others), target, guess = aged_90(people, rng, [83, 84])
    return study, [first.select(np.r_[: len(first), [-1] * 19]), *others], target, guess


def only_man_on_a_ward(people, rng):
    target, others = (
        patients([[1], [1]], rng),
        patients(np.array([[0, 0, 1], [0, 1, 0]])[:, rng.integers(3, size=people)], rng),
    )
    return BY_LEVELS, joined(dealt(others, SITES), target), target, others.outcome[others.inputs[0] == 1].mean()


beside_two = partial(aged_90, company=[83, 84])
STANDING_OUT = {
    "aged 90, nobody else over 79": aged_90,
    "aged 90, beside 83 and 84": beside_two,
    "the same, with 20 readings": read_often,
    "the same, with 12 sites": partial(beside_two, sites=12),
    "the same, in a study set to fit them": partial(beside_two, study=PRYING),
    "the only man on a ward": only_man_on_a_ward,
}


def standing_out(case, people, protection, runs):
    """The error of the unpenalised solve, of the best attack, and of a guess from the person's neighbours."""
    results = []
    for seed in range(runs):
        study, sites, target, guess = STANDING_OUT[case](people, np.random.default_rng(seed))
        plain = study.replace(model={}) if protection == "ε = 1" else study
        study, policy = protected(plain, protection, len(sites))
        if (total := received(study, policy, sites)) is None:
            continue
        view, at = View.of(study, total), features_at(study, target.inputs)[:, 0]
        solved = basis_for(study).unscale_outcome(np.linalg.lstsq(view.gram, view.fit, rcond=1e-12)[0] @ at)
        filtered = _filtered(_surplus(study, view), view.gram + np.diag(view.added + 0 * at), at)
        results.append([target.outcome[0], solved, *filtered, guess])
    truth, solved, *filtered, guesses = np.array(results).T
    raw = [float(np.sqrt(np.mean((read.clip(30, 170) - truth) ** 2))) for read in (solved, guesses)]
    return raw[0], min(_error(read, truth) for read in (solved, *filtered)), raw[1]


def _surplus(study, view):
    """Σ φ · residual, about the population's curve, which the coordinator knows."""
    return view.fit - view.gram[0] * basis_for(study).scale_outcome(USUAL)


def _filtered(surplus, covariance, at):
    """The matched filter for a person with these features, on two scales."""
    weights = np.linalg.lstsq(covariance, at, rcond=1e-10)[0]
    return weights @ surplus, weights @ surplus / (weights @ at)


def narrower_range(people, rng):
    sites, target = joined(crowd(people, rng), patients([79, 79.5], rng)), patients([81], rng)
    return (BY_AGE, joined(sites, target)), (NARROWER, sites), target


def one_more_admission(people, rng):
    sites, target = crowd(people, rng), patients([50], rng)
    return (BY_AGE.replace(revision=2), joined(sites, target)), (BY_AGE, sites), target


def one_more_site(people, rng):
    sites, target = crowd(people, rng), patients([48, 49, 50, 51, 52], rng)
    return (BY_AGE, [*sites, target]), (BY_AGE, sites), target


PAIRS = {"a narrower range": narrower_range, "one more admission": one_more_admission, "one more site": one_more_site}


def difference(case, people, protection, runs):
    """The error in the mean outcome of those who are in only one study, had both been answered; and a guess's."""
    results = []
    for seed in range(runs):
        *pair, target = PAIRS[case](people, np.random.default_rng(seed))
        studies, views = [protected(study, protection, len(sites)) for study, sites in pair], []
        for (study, policy), (_, sites) in zip(studies, pair, strict=True):
            view = View.of(study, received(study, policy, sites))
            views.append((_surplus(study, view) * sum(map(len, sites)) / view.gram[0, 0], view.added))
        gap, at = views[0][0] - views[1][0], features_at(studies[0][0], target.inputs).mean(axis=1)
        filtered = _filtered(gap, np.diag(views[0][1] + views[1][1] + 1 + 0 * at), at)[1]
        results.append([target.outcome.mean(), gap[0], filtered])
    truth, *readings = np.array(results).T
    return min(_error(read, truth) for read in readings), float(truth.std())


def second_answer(case, people):
    """What a real site, with the default policy, says to the larger study once it has answered the smaller."""
    *pair, _ = PAIRS[case](people, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as root:
        folders = [SiteFolder.create(Path(root, str(i)), str(i)) for i in range(SITES + 1)]
        for study, sites in reversed(pair):
            study = study.replace(sites={folder.name: folder.keys.public.text for folder in folders[: len(sites)]})
            data, table = Path(root, "data.csv"), np.column_stack([sites[0].person, *sites[0].inputs, sites[0].outcome])
            np.savetxt(data, table, "%g", ",", header="id,Age,HR", comments="")
            try:
                answer.approve(folders[0], answer.unseen_approval(folders[0], study, data), [])
                answer.answer(folders[0], study.hash)
            except Refusal as refusal:
                return str(refusal.reason)
    return "answered"


def _error(read, truth):
    """Root mean square, after the best straight-line correction, so that a reading of pure noise does no harm."""
    read = read.clip(*np.quantile(read, [0.02, 0.98]))
    lines = np.vander((read - read.mean()) / (read.std() or 1), 2)
    return float(np.sqrt(np.sum((truth - lines @ np.linalg.lstsq(lines, truth)[0]) ** 2) / (len(truth) - 2)))
