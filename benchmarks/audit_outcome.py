"""What was this person's outcome? Read from one sum where they stand out, or from the difference of two."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.audit_view import SITES, equations, protected, received, unpenalised
from benchmarks.private_fit import dealt
from fedrobust import Study
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import Refusal
from fedrobust.site import answer
from fedrobust.site.folder import SiteFolder
from fedrobust.tables.rows import Rows, pool

SPREAD = 13  # of heart rate between people with the same inputs
COLUMNS = {"HR": {"range": [30, 170]}, "Age": {"range": [15, 90]}, "Ward": {"levels": ["a", "b"]}}
COLUMNS["Sex"] = {"levels": ["f", "m"]}
BY_AGE = Study.from_dict({"outcome": "HR", "terms": ["Age"], "person": "id", "columns": COLUMNS})
BY_LEVELS = BY_AGE.replace(terms=[["Ward", "Sex"]])
NARROWER = BY_AGE.replace(columns=COLUMNS | {"Age": {"range": [15, 80]}})


def patients(inputs, rng):
    inputs = np.atleast_2d(inputs).astype(float)
    return Rows(inputs, rng.normal(90, SPREAD, inputs.shape[1]).clip(30, 170), np.arange(inputs.shape[1]))


def crowd(people, rng):
    return dealt(patients(rng.uniform(20, 79, people), rng), SITES)


def joined(sites, more):
    return [pool([sites[0], more]), *sites[1:]]


def aged_90(people, rng, company=()):
    target = patients([90], rng)
    sites = joined(crowd(people, rng), patients(company, rng))
    ages, rates = pool(sites).inputs[0], pool(sites).outcome
    return BY_AGE, joined(sites, target), target, rates[ages.argsort()[-2:]].mean()


def only_man_on_a_ward(people, rng):
    target, others = (
        patients([[1], [1]], rng),
        patients(np.array([[0, 0, 1], [0, 1, 0]])[:, rng.integers(3, size=people)], rng),
    )
    return BY_LEVELS, joined(dealt(others, SITES), target), target, others.outcome[others.inputs[0] == 1].mean()


STANDING_OUT = {
    "aged 90, nobody else over 79": aged_90,
    "aged 90, beside 83 and 84": lambda people, rng: aged_90(people, rng, [83, 84]),
    "the only man on a ward": only_man_on_a_ward,
}


def standing_out(case, people, protection, runs):
    """The attack's error, and that of a guess from the person's neighbours."""
    results = []
    for seed in range(runs):
        study, sites, target, guess = STANDING_OUT[case](people, np.random.default_rng(seed))
        study, policy = protected(study, protection)
        total = received(study, policy, sites)
        results.append([target.outcome[0], guess if total is None else unpenalised(study, total, target.inputs), guess])
    truth, read, guesses = np.array(results).T
    return _error(read, truth), float(np.sqrt(np.mean((guesses - truth) ** 2)))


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
        outcome_sums = []
        for study, sites in pair:
            study, policy = protected(study, protection, len(sites))
            (gram, fit, _), count = equations(study, received(study, policy, sites)), sum(map(len, sites))
            outcome_sums.append(count * basis_for(study).unscale_outcome(fit[0] / gram[0, 0]))
        results.append([target.outcome.mean(), (outcome_sums[0] - outcome_sums[1]) / len(target)])
    truth, read = np.array(results).T
    return _error(read, truth), float(truth.std())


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
                rows = answer.screened_rows(folders[0], study, data)
                answer.approve(folders[0], answer.draft_approval(study, data, rows), [])
                answer.answer(folders[0], study.hash)
            except Refusal as refusal:
                return str(refusal.reason)
    return "answered"


def _error(read, truth):
    """Root mean square, after the best straight-line correction, so that a reading of pure noise does no harm."""
    read = read.clip(truth.mean() - 2 * truth.std(), truth.mean() + 2 * truth.std())  # the population is known
    return float(np.sqrt(np.mean((truth - np.polyval(np.linalg.lstsq(np.vander(read, 2), truth)[0], read)) ** 2)))
