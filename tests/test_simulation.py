import numpy as np
import polars as pl
import pytest
from sklearn.gaussian_process.kernels import RBF

from fedrobust import InputError, Study, simulate
from fedrobust.public.losses import LOSSES
from fedrobust.site import solver
from fedrobust.site.policy import NO_PROTECTION
from tests.helpers import ward, ward_study, wards

NEW = ward(99, people=10)


def predictions(study, sites, rows=NEW, **options):
    return simulate(study, sites, **options).predict(rows).to_numpy()


def plain_study(**model):
    columns = {"y": {"range": [0, 300]}, "x": {"range": [0, 1]}}
    return Study.from_dict(
        {"outcome": "y", "terms": ["x"], "independent_rows": True, "columns": columns, "model": model}
    )


def test_the_noise_is_not_the_same_in_each_of_repeated_trials():
    def added(seed):
        sites = {str(i): ward(3 * seed + i, people=15) for i in range(3)}
        fits = (simulate(ward_study(), sites, policy=policy) for policy in (None, NO_PROTECTION))
        return np.subtract(*(fit.contrast({"Sex": "m"}, {"Sex": "f"}).estimate for fit in fits))

    changes = np.array([added(seed) for seed in range(20)])
    assert abs(changes.mean()) < 3 * changes.std() / np.sqrt(20)


def test_a_policy_given_as_a_path_is_named():
    with pytest.raises(InputError, match=r"Policy\.load"):
        simulate(ward_study(), wards(), policy="policy.toml")


def test_it_finds_the_true_effects():
    model = simulate(ward_study(), wards())
    effects = [
        (model.contrast({"Temp": 39}, {"Temp": 37}), 12),
        (model.contrast({"Sex": "m"}, {"Sex": "f"}), 5),
        (model.slope("Age", {"Age": 55}), -0.2),
    ]
    for interval, truth in effects:
        assert interval.lower < truth < interval.upper
        assert interval.upper - interval.lower < abs(truth)
    assert (len(model.sites), model.rows, model.people) == (3, 1440, 180)


@pytest.mark.parametrize("dependence", [{}, {"person": None}, {"person": None, "time": None, "independent_rows": True}])
def test_the_order_of_sites_rows_and_columns_changes_nothing(dependence):
    study, sites = ward_study(**dependence), wards()
    shuffled = {name: sites[name].sample(fraction=1, shuffle=True, seed=1)[:, ::-1] for name in reversed(sites)}
    assert np.array_equal(predictions(study, shuffled), predictions(study, sites))


@pytest.mark.parametrize("dependence", [{}, {"person": None}, {"person": None, "time": None, "independent_rows": True}])
def test_units_change_nothing(dependence):
    def converted(frame):
        return frame.with_columns(
            pl.col("Temp") * 1.8 + 32, pl.col("HR") / 60, pl.col("minute") / 1440 + 7, pl.col("Age") * 12
        )

    ranges = {"HR": {"range": [0, 5]}, "Temp": {"range": [35 * 1.8 + 32, 41 * 1.8 + 32]}, "Age": {"range": [240, 1080]}}
    other = ward_study(columns=ward_study().to_dict()["columns"] | ranges, **dependence)
    got = predictions(other, {name: converted(frame) for name, frame in wards().items()}, converted(NEW))
    assert 60 * got == pytest.approx(predictions(ward_study(**dependence), wards()), abs=1e-5)


def test_a_site_column_and_pandas_give_what_separate_frames_give():
    sites = wards()
    stacked = pl.concat(frame.with_columns(unit=pl.lit(name)) for name, frame in sites.items())
    pandas = pytest.importorskip("pandas")
    model = simulate(ward_study(), pandas.DataFrame(stacked.to_dict(as_series=False)), site_column="unit")
    got = model.predict(pandas.DataFrame(NEW.to_dict(as_series=False), index=range(500, 500 + len(NEW))))
    assert got.index[0] == 500
    assert np.array_equal(got[["fit", "lower", "upper"]], predictions(ward_study(), sites))


def test_pooling_and_splitting_keep_people_whole_and_apart():
    pooled, split = simulate(ward_study(), wards(), pooled=True), simulate(ward_study(), wards(), split=2)
    assert (len(pooled.sites), pooled.people, len(split.sites), split.people) == (1, 180, 2, 180)


def test_a_site_that_refuses_is_named_and_left_out(caplog):
    model = simulate(ward_study(), wards() | {"tiny": ward(5, people=4), "empty": ward(5).clear()})
    assert model.sites_left_out == {"empty": "too few people", "tiny": "too few people"}
    assert "site tiny is left out" in caplog.text
    assert np.array_equal(model.predict(NEW).to_numpy(), predictions(ward_study(), wards()))


def test_with_no_site_left_there_is_no_model(monkeypatch):
    monkeypatch.setattr(solver, "MAX_STEPS", 0)
    with pytest.raises(InputError, match=r"(?s)no model.*ward1: the fit did not converge"):
        simulate(ward_study(), wards(2))


def test_a_site_with_one_age_contributes():
    model = simulate(ward_study(), wards(2) | {"same": ward(7).with_columns(Age=65)})
    assert model.people == 180
    assert np.isfinite(model.predict(NEW).to_numpy()).all()


def test_an_input_that_never_varies_has_no_test_and_a_band_that_says_so():
    model = simulate(ward_study(), {name: frame.with_columns(Age=65) for name, frame in wards().items()})
    curve = model.curve("Age")
    assert model.test_effect("Age") is None
    assert np.ptp(curve.fit) < 0.01
    assert (curve.upper - curve.lower)[0] > 100


def test_a_level_that_one_site_never_saw_comes_from_the_others():
    model = simulate(ward_study(), wards(2) | {"women": ward(7).filter(Sex="f")})
    effect = model.contrast({"Sex": "m"}, {"Sex": "f"})
    assert 3 < effect.lower < 5 < effect.upper < 7


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("low", [0, 5])
def test_tied_outcomes_give_a_flat_curve_and_no_finding(loss, low):
    y = np.full(60, 98.0)
    y[5 : 5 + 12 * low : 12] = 70
    model = simulate(plain_study(loss=loss), pl.DataFrame({"x": np.linspace(0, 1, 60), "y": y}))
    curve = model.curve("x")
    assert curve.fit == pytest.approx(y.mean() if loss == "squared" else 98, abs=2 if loss == "squared" else 0.1)
    assert (curve.upper - curve.lower).min() > 0.01
    assert model.test_effect("x") > 0.05
    assert model.tied_rows == 60


def test_three_distinct_inputs_agree_with_exact_kernel_regression():
    rng = np.random.default_rng(0)
    x = rng.choice([0.1, 0.5, 0.8], 200)
    frame = pl.DataFrame({"x": x, "y": 100 + 30 * np.sin(6 * x) + rng.normal(0, 5, 200)})
    line = np.vander(x, 2)
    system = np.block([[RBF(0.2)(x[:, None]) + 200 * 0.01 * np.eye(200), line], [line.T, np.zeros((2, 2))]])
    exact = frame["y"].to_numpy() - 200 * 0.01 * np.linalg.solve(system, np.r_[frame["y"], 0, 0])[:200]
    fixed = predictions(plain_study(loss="squared", penalty=0.01, length_scale=0.2), frame, frame, pooled=True)
    assert fixed[:, 0] == pytest.approx(exact, abs=1e-3)
    assert predictions(plain_study(), frame, frame)[:, 0] == pytest.approx(100 + 30 * np.sin(6 * x), abs=2)


def test_every_kind_of_term_recovers_its_truth():
    rng, count = np.random.default_rng(0), 6000
    hour, dose, x, arm = rng.uniform(0, 24, count), rng.random(count), rng.random(count), rng.integers(2, size=count)
    y = np.sin(hour * np.pi / 12) + 2 * dose + np.where(arm, np.sin(5 * x), x * x)
    frame = pl.DataFrame({"hour": hour, "dose": dose, "x": x, "arm": arm, "y": y + rng.normal(0, 0.2, count)})
    columns = {
        "y": {"range": [-10, 10]},
        "hour": {"range": [0, 24], "cyclic": True},
        "dose": {"range": [0, 1], "linear": True},
        "x": {"range": [0, 1]},
        "arm": {"levels": [0, 1]},
    }
    for kernel in ("gaussian", "matern", "spline", "thin-plate"):
        study = {"outcome": "y", "terms": ["hour", "dose", ["arm", "x"]], "independent_rows": True, "columns": columns}
        got = predictions(
            Study.from_dict(study | {"model": {"kernel": kernel}}), {"a": frame[::2], "b": frame[1::2]}, frame
        )
        assert np.sqrt(np.mean((got[:, 0] - y) ** 2)) < 0.02


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"split": 0}, "1 to 10,000 sites"),
        ({"split": 2, "pooled": True}, "choose one"),
        ({"site_column": "Sex"}, "one file"),
    ],
)
def test_options_that_conflict_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        simulate(ward_study(), wards(2), **options)


def test_a_stray_time_is_named_and_a_period_leaves_it_out():
    sites = wards(people=20)
    sites["ward0"] = pl.concat([sites["ward0"], sites["ward0"][:1].with_columns(pl.col("minute") - 10**6)])
    with pytest.raises(InputError, match="minute lie far from all the others"):
        simulate(ward_study(person=None), sites)
    assert simulate(ward_study(person=None, period=[0, 420]), sites).rows_left_out == 1
