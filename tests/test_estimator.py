import subprocess
import sys

import numpy as np
import pytest

sklearn = pytest.importorskip("sklearn")

from sklearn.kernel_ridge import KernelRidge  # noqa: E402
from sklearn.model_selection import GridSearchCV, GroupKFold  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils.estimator_checks import parametrize_with_checks  # noqa: E402

from fedrobust import InputError, RobustKernelRegressor  # noqa: E402


def wave(X):
    return np.sin(2 * np.pi * X[:, 0])


def sample(rows=600, columns=1, truth=wave, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    return X, truth(X) + 0.1 * rng.standard_normal(rows)


def error(fitted, truth=wave):
    X = np.random.default_rng(1).uniform(0.02, 0.98, (500, fitted.n_features_in_))
    return np.mean((fitted.predict(X) - truth(X)) ** 2)


@parametrize_with_checks([RobustKernelRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_fixed_settings_give_exact_kernel_ridge():
    X, y = sample(200)
    ours = RobustKernelRegressor(loss="squared", penalty=1e-3, length_scale=0.2, free_trend=False).fit(X, y + 3)
    exact = KernelRidge(alpha=1e-3 * 200, kernel="rbf", gamma=0.5 / (0.2 * np.ptp(X)) ** 2).fit(X, y + 3)
    np.testing.assert_allclose(ours.predict(X), exact.predict(X), atol=1e-3)


@pytest.mark.parametrize("loss", ["huber", "cauchy", "fair", "correntropy"])
@pytest.mark.parametrize("size", [30, 1e9, 1e300])
def test_gross_outliers_of_any_size_leave_the_curve(loss, size):
    X, y = sample()
    y[::10] = size
    assert error(RobustKernelRegressor(loss=loss).fit(X, y)) < 0.004


def test_a_few_columns_interact():
    def product(X):
        return 4 * (X[:, 0] - 0.5) * wave(X[:, 1:])

    assert error(RobustKernelRegressor().fit(*sample(columns=2, truth=product)), product) < 0.002
    assert error(RobustKernelRegressor(terms=[2, [0, 1]]).fit(*sample(900, 5, product)), product) < 0.004


@pytest.mark.parametrize(("columns", "truth"), [(8, wave), (40, wave), (200, lambda X: 3 * X[:, 0])])
def test_many_columns(columns, truth):
    assert error(RobustKernelRegressor().fit(*sample(2000, columns, truth)), truth) < 0.01


def test_constant_columns_change_nothing():
    X, y = sample()
    padded = RobustKernelRegressor().fit(np.c_[np.full(len(X), 7.0), X], y)
    expected = RobustKernelRegressor().fit(X, y).predict(X)
    np.testing.assert_allclose(padded.predict(np.c_[np.zeros(len(X)), X]), expected)


def test_nothing_varies():
    X, y = sample()
    flat = RobustKernelRegressor().fit(np.ones((len(y), 2)), 5 + y - wave(X))
    assert flat.predict([[0, 9]]) == pytest.approx(5, abs=0.02)
    assert RobustKernelRegressor().fit(X, np.full(len(y), 98)).predict(X) == pytest.approx(98)


def test_predictions_outside_the_range_stay_at_its_edge():
    X, y = sample()
    fitted = RobustKernelRegressor().fit(X, y)
    np.testing.assert_allclose(fitted.predict([[-1e9], [1e9]]), fitted.predict([[X.min()], [X.max()]]))


def people():
    """Forty people, each with their own input and their own offset from a line."""
    rng, person = np.random.default_rng(0), np.arange(40).repeat(30)
    X = rng.random((40, 1))[person]
    return X, X[:, 0] + rng.normal(0, 0.3, 40)[person] + rng.normal(0, 0.03, len(X)), person


def test_groups_keep_the_curve_from_fitting_people():
    X, y, person = people()
    grouped = RobustKernelRegressor().fit(X, y, groups=[f"p{i}" for i in person])
    assert error(grouped, lambda X: X[:, 0]) < error(RobustKernelRegressor().fit(X, y), lambda X: X[:, 0]) / 3


def test_a_grid_search_over_a_pipeline_routes_groups():
    X, y, person = people()
    pipeline = make_pipeline(StandardScaler(), RobustKernelRegressor())
    grid = {"robustkernelregressor__features": np.array([12, 24])}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(3), error_score="raise").fit(X, y, groups=person)
    direct = RobustKernelRegressor(features=search.best_estimator_[-1].features).fit(X, y, groups=person)
    np.testing.assert_allclose(search.predict(X), direct.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "groups", "message"),
    [
        ({"loss": "hubber"}, None, "loss"),
        ({"penalty": -1}, None, "penalty"),
        ({"terms": "all"}, None, "terms must be"),
        ({"terms": [8]}, None, "from 0 to 7"),
        ({"terms": "joint"}, None, "at most 6"),
        ({"features": 200}, None, "over the limit"),
        ({}, [1, 2], "one label for each"),
        ({}, [1] * 50, "2 labels or more"),
        ({}, [np.nan, 1] * 25, "missing"),
        ({}, [None, "a"] * 25, "missing"),
    ],
)
def test_bad_settings_are_named(settings, groups, message):
    with pytest.raises(InputError, match=message):
        RobustKernelRegressor(**settings).fit(*sample(50, 8), groups=groups)


def test_without_scikit_learn_only_the_estimator_is_missing():
    code = "import sys; sys.modules['sklearn'] = None; import inspect, fedrobust; inspect.getmembers(fedrobust)"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; print('listed'); fedrobust.RobustKernelRegressor"],
        capture_output=True,
        text=True,
    )
    assert done.stdout == "listed\n"
    assert "needs scikit-learn" in done.stderr
