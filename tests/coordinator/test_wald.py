import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fedrobust import InputError, Study, simulate
from fedrobust.coordinator.wald import Spectrum
from fedrobust.site.policy import NO_PROTECTION

PENALTY, LENGTH = 1e-3, 0.2
RIDGE = {"aggregation": "mean", "loss": "squared", "penalty": PENALTY, "length_scale": LENGTH, "free_trend": False}
SPLINE = {"aggregation": "mean", "loss": "squared", "penalty": 1e-5, "kernel": "spline"}


def study(model, cyclic=False, **dependence):
    columns = {"y": {"range": [-20, 40]}, "x": {"range": [0, 1], "cyclic": cyclic}}
    settings = {"outcome": "y", "terms": ["x"], "columns": columns, "model": model}
    return Study.from_dict(settings | (dependence or {"independent_rows": True}))


def sites(rows=600, truth=np.zeros_like, seed=0, power=1):
    rng = np.random.default_rng(seed)
    x = rng.random(rows) ** power
    frame = pl.DataFrame({"x": x, "y": truth(x) + rng.normal(0, 2, rows), "id": np.arange(rows) // 5})
    return {"a": frame[: rows // 2], "b": frame[rows // 2 :]}


def fit(study, data):
    return simulate(study, data, policy=NO_PROTECTION)


def kernel(a, b):
    return np.exp(-((a[:, None] - b) ** 2) / (2 * LENGTH**2))


@pytest.mark.parametrize("power", [1, 2])
def test_the_statistic_is_that_of_exact_kernel_ridge(power):
    data, points = sites(truth=lambda x: x, power=power), ((np.arange(1000) + 0.5) / 1000) ** power
    x, weights = np.concatenate([part["x"] for part in data.values()]), []
    for part in data.values():
        own = part["x"].to_numpy()
        weights += [*np.linalg.solve(kernel(own, own) + 300 * PENALTY * np.eye(300), part["y"].to_numpy()) / 2]
    statistic = np.mean((kernel(points, x) @ weights) ** 2) + PENALTY * (weights @ kernel(x, x) @ weights)
    eigenvalues = np.linalg.eigvalsh(kernel(points, points)) / 1000
    k = eigenvalues / (eigenvalues + PENALTY)
    z = 600**2 * (statistic - 4 * k.sum() / 600) / np.sqrt(2 * 16 * 600 * 599 * (k @ k))

    result = fit(study(RIDGE), data).test_wald(noise=2, inputs=None if power == 1 else pl.DataFrame({"x": points}))
    assert (result.statistic, result.effective_dimension, result.z) == pytest.approx((statistic, k.sum(), z), rel=2e-3)
    assert result.p_value == pytest.approx(2 * stats.norm.sf(abs(result.z)), rel=1e-6)


def test_the_periodic_splines_eigenvalues_are_the_known_ones():
    eigenvalues = Spectrum.of(study(SPLINE, cyclic=True)).eigenvalues
    np.testing.assert_allclose(eigenvalues[1:9], (2 * np.pi * np.arange(1, 5).repeat(2)) ** -4.0, rtol=0.01)


def test_a_true_function_gives_a_standard_score_and_a_false_one_is_rejected(caplog):
    def truth(x):
        return 5 + 3 * np.sin(5 * x)

    models = [fit(study(SPLINE), sites(truth=truth, seed=seed)) for seed in range(60)]
    scores = [model.test_wald(lambda inputs: truth(inputs["x"])).z for model in models]
    assert abs(np.mean(scores)) < 0.4
    assert 0.7 < np.std(scores) < 1.4
    assert max(model.test_wald(lambda inputs: truth(inputs["x"]) + 1).p_value for model in models) < 1e-3
    assert not caplog.messages


def test_broken_assumptions_are_pointed_out(caplog):
    assert fit(study(SPLINE, person="id"), sites()).test_wald().assumes == "independent rows"
    assert "this study's are not" in caplog.text
    narrow = {name: part.with_columns(pl.col("x") / 3) for name, part in sites().items()}
    fit(study(SPLINE), narrow).test_wald()
    assert "not spread as assumed" in caplog.text


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"penalty": 1e-3}, {}, 'aggregation = "mean"'),
        ({"aggregation": "mean"}, {}, "fixed penalty"),
        ({"aggregation": "mean", "penalty": 1e-3}, {}, "length_scale"),
        (SPLINE, {"noise": 0}, "positive"),
        (SPLINE, {"inputs": pl.DataFrame({"x": [0.5]})}, "1 usable rows"),
    ],
)
def test_what_the_test_needs_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        fit(study(model), sites()).test_wald(**options)


def test_the_command_gives_the_same_p_value_and_its_assumption(tmp_path):
    model = fit(study(SPLINE), sites(truth=lambda x: x))
    model.save(tmp_path / "model.json")
    command = [sys.executable, "-m", "fedrobust", "test", tmp_path / "model.json", "--wald", "--equals", "x"]
    line = pl.read_csv(subprocess.run(command, capture_output=True, check=True).stdout).row(0, named=True)
    assert "assumes independent rows" in line["hypothesis"]
    assert line["p_value"] == pytest.approx(model.test_wald(lambda inputs: inputs["x"]).p_value)
