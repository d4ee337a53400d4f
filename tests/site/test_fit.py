"""The fit against exact solves that share no code with it."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator, make_smoothing_spline
from scipy.optimize import minimize
from sklearn.gaussian_process.kernels import RBF, Matern

from benchmarks.scenarios import federate, outliers, unit_study, wave
from fedrobust.public.basis import basis_for
from fedrobust.public.errors import Reason, Refusal
from fedrobust.public.evidence import Sums
from fedrobust.site import fit, solver
from fedrobust.site.measure import measure
from fedrobust.site.policy import NO_PROTECTION, Policy
from fedrobust.tables.rows import Rows, pool

PENALTY, LENGTH, THRESHOLD = 1e-3, 0.25, 0.6
LOSS_OF = {
    "squared": lambda u: u**2 / 2,
    "huber": lambda u: np.where(np.abs(u) < 1, u**2 / 2, np.abs(u) - 0.5),
    "fair": lambda u: np.abs(u) - np.log(1 + np.abs(u)),
    "cauchy": lambda u: np.log(1 + u**2 / 2),
    "correntropy": lambda u: 1 - np.exp(-(u**2) / 2),
}


def sample(inputs=1, count=80, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((inputs, count))
    return Rows(x, wave(x) * x[-1] + 0.2 * rng.standard_normal(count) + outliers(rng, count, 0.08))


def fitted(rows, sites=None, **model):
    fixed = {"penalty": PENALTY, "length_scale": LENGTH, "threshold": THRESHOLD} | model
    study = unit_study(len(rows.inputs), joint=True, model=fixed)
    return federate(study, sites or [rows], NO_PROTECTION).predict_inputs(rows.inputs)["fit"]


def dense_solve(rows, kernel, loss, trend=True):
    """Minimises mean loss + λ/2·‖g‖² over a line plus any g in the kernel's space, by BFGS."""
    values, vectors = np.linalg.eigh(kernel(rows.inputs.T))
    root = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-11]
    design = np.column_stack([root, np.ones(len(rows)), *rows.inputs]) if trend else root
    weights = np.zeros(design.shape[1])
    for form in (LOSS_OF["huber"], LOSS_OF[loss]):

        def objective(w, form=form):
            misfit = THRESHOLD**2 * form((rows.outcome - design @ w) / THRESHOLD).mean()
            return misfit + PENALTY / 2 * np.sum(w[: root.shape[1]] ** 2)

        weights = minimize(objective, weights, jac="3-point", options={"gtol": 1e-10}).x
    return design @ weights


@pytest.mark.parametrize("aggregation", ["weighted", "mean"])
@pytest.mark.parametrize("loss", LOSS_OF)
def test_each_loss_matches_a_dense_kernel_solve(loss, aggregation):
    rows = sample()
    assert fitted(rows, loss=loss, aggregation=aggregation, features=48) == pytest.approx(
        dense_solve(rows, RBF(LENGTH), loss), abs=5e-4
    )


def test_without_a_free_trend_it_is_plain_kernel_regression():
    rows = sample()
    assert fitted(rows, free_trend=False) == pytest.approx(
        dense_solve(rows, RBF(LENGTH), "huber", trend=False), abs=5e-4
    )


def test_matern_matches_a_dense_solve():
    rows = sample()
    expected = dense_solve(rows, Matern(LENGTH, nu=2.5), "huber")
    assert fitted(rows, kernel="matern", features=60) == pytest.approx(expected, abs=5e-4)


def test_a_joint_term_matches_a_dense_solve():
    rows = sample(inputs=2)
    assert fitted(rows, features=250) == pytest.approx(dense_solve(rows, RBF(LENGTH), "huber"), abs=2e-3)


@pytest.mark.parametrize("kernel", ["spline", "thin-plate"])
def test_the_spline_is_scipys_smoothing_spline(kernel):
    rows = sample()
    order = rows.inputs[0].argsort()
    spline = make_smoothing_spline(rows.inputs[0, order], rows.outcome[order], lam=1e-4 * len(rows))
    ours = fitted(rows, kernel=kernel, loss="squared", penalty=1e-4, length_scale=None, features=80)
    assert ours == pytest.approx(spline(rows.inputs[0]), abs=5e-4)


def test_thin_plate_is_scipys_thin_plate_spline():
    rows = sample(inputs=2)
    spline = RBFInterpolator(rows.inputs.T, rows.outcome, smoothing=8 * np.pi * PENALTY * len(rows))
    ours = fitted(rows, kernel="thin-plate", loss="squared", length_scale=None, features=400)
    assert ours == pytest.approx(spline(rows.inputs.T), abs=0.03)


@pytest.mark.parametrize(("inputs", "count"), [(1, 500), (2, 500), (1, 40_000), (2, 40_000)])
def test_with_squared_loss_any_split_gives_the_pooled_fit(inputs, count):
    rows, rng = sample(inputs, count), np.random.default_rng(1)
    cuts = np.sort(rng.choice(np.arange(1, count), 6, replace=False))
    sites = [rows.select(part) for part in np.split(rows.inputs[0].argsort(), [1, *cuts])]
    split, pooled = (fitted(rows, parts, loss="squared", weights="rows") for parts in (sites, [pool(sites)]))
    assert split == pytest.approx(pooled, abs=1e-9)


@pytest.mark.parametrize("joint", [False, True])
def test_a_site_too_large_to_hold_releases_what_it_would_if_held(joint, monkeypatch):
    rows, fixed = sample(2, 160_000), {"penalty": 1e-5, "length_scale": LENGTH, "threshold": THRESHOLD}
    study = unit_study(2, joint, fixed | {"features": 30, "weights": "rows"})
    streamed = federate(study, [rows]).curve(basis_for(study).terms[0].name)
    monkeypatch.setattr(fit, "HELD_ROWS", len(rows))
    held = federate(study, [rows]).curve(streamed.term)
    assert streamed.fit == pytest.approx(held.fit, abs=2e-4)
    assert streamed.upper == pytest.approx(held.upper, abs=2e-4)


def test_a_fit_that_does_not_converge_is_refused(monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 1)
    with pytest.raises(Refusal) as refusal:
        measure(unit_study(1), sample(), Policy(), b"seed")
    assert refusal.value.reason == Reason.NOT_CONVERGED


def test_no_stretch_or_era_shows_a_lone_row():
    rows, study = sample(count=103), unit_study(1, time="t", period=[0, 1000])
    rows = Rows(rows.inputs, rows.outcome, time=np.r_[4.0 * np.arange(102), 990])
    parts = Sums.from_grid(study, measure(study, rows, NO_PROTECTION, b"seed")).parts
    assert np.sum(np.abs(parts["replicates"]).max(axis=0) > 1e-12) == 103 // 5
    assert np.sum(np.abs(parts["fit"]).max(axis=0) > 1e-12) <= 103 // 50


def test_a_threshold_far_below_the_noise_is_refused():
    with pytest.raises(Refusal) as refusal:
        measure(unit_study(1, model={"loss": "correntropy", "threshold": 0.03}), sample(), Policy(), b"seed")
    assert refusal.value.reason == Reason.SMALL_THRESHOLD
