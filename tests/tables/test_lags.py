import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedrobust.public.errors import InputError
from fedrobust.tables.load import load_inputs
from tests.tables.samples import lag_study, read

READINGS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(-5, 15), st.none() | st.floats(0, 120)), min_size=1, max_size=30
)


def frame_of(readings):
    return pl.DataFrame(readings, {"id": pl.Int64, "t": pl.Float64, "y": pl.Float64}, orient="row")


def brute_force(readings, lag, within):
    for person, time, _ in readings:
        near = [(t, y) for p, t, y in readings if p == person and y is not None and abs(time - lag - t) <= within]
        best = min((t for t, _ in near), key=lambda t: (abs(time - lag - t), t), default=None)
        values = [y for t, y in near if t == best and y <= 100]
        yield np.mean(values) if values else np.nan


@settings(derandomize=True, max_examples=100, deadline=None)
@given(READINGS, st.integers(3, 5), st.integers(0, 2), st.sampled_from([1, 1 / 60, 0.1, 1e9]), st.randoms())
def test_lags_match_a_search_in_any_unit_and_order(readings, lag, within, unit, random):
    study = lag_study(lag=lag * unit, within=within * unit)
    frame = frame_of(readings).with_columns(pl.col("t") * unit)
    found = load_inputs(study, frame)[0]
    np.testing.assert_allclose(found, list(brute_force(readings, lag, within)), rtol=1e-12, atol=1e-300)
    order = random.sample(range(len(readings)), len(readings))
    np.testing.assert_array_equal(load_inputs(study, frame[order])[0], found[order])


@pytest.mark.parametrize("rounded", [pl.col("t").round(6), pl.col("t").cast(pl.Float32)])
def test_hours_that_were_rounded_still_match(rounded):
    minutes = np.arange(0, 60_000, 20)
    frame = pl.DataFrame({"id": 1, "t": minutes / 60, "y": minutes % 97}).with_columns(rounded)
    np.testing.assert_array_equal(read(frame, lag_study(lag=1)).inputs[0], minutes[:-3] % 97)


def test_a_second_off_is_not_rounding():
    frame = pl.DataFrame({"id": 1, "t": ["2024-01-01T00:00:00Z", "2024-01-31T00:00:01Z"], "y": [5, 6]})
    assert len(read(frame, lag_study(lag="30d"))) == 0
    assert read(frame, lag_study(lag="30d", within="1s")).inputs.tolist() == [[5]]


def test_two_readings_at_one_time_are_both_used():
    rows = read(frame_of([(1, 2, 9), (1, 1, 20), (1, 0, 5), (1, 1, 30)]), lag_study(lag=1))
    assert (rows.outcome.tolist(), rows.inputs.tolist()) == ([9, 20, 30], [[25, 5, 5]])


def test_a_source_is_neither_clipped_nor_lost_with_its_row():
    rows = read(frame_of([(1, 0, 5), (1, 1, 150), (1, 2, 7), (1, 3, 8)]), lag_study(lag=1))
    assert (rows.outcome.tolist(), rows.inputs.tolist()) == ([100, 8], [[5, 7]])
    assert rows.left_out == {"before is missing": 1, "before is outside 0 to 100": 1}


def test_a_lag_of_levels_from_a_column_outside_the_study():
    study = lag_study(person=None, lag=1, levels=["off", "on"], **{"from": "drug"})
    frame = pl.DataFrame({"t": [0, 1, 2, 2, 3], "drug": ["on", "off", "on", "off", "on"]})
    np.testing.assert_array_equal(load_inputs(study, frame), [[np.nan, 1, 0, 0, np.nan]])


def test_time_can_be_an_input():
    study = lag_study(lag=1)
    study = study.replace(terms=["before", "t"], columns=study.to_dict()["columns"] | {"t": {"range": [1, 9]}})
    assert read(frame_of([(1, 0, 5), (1, 1, 6), (1, 2, 7)]), study).inputs.tolist() == [[5, 6], [1, 2]]


@pytest.mark.parametrize(("lag", "time", "message"), [("24h", 3, "holds numbers"), (24, "2024-01-01", "timestamps")])
def test_a_lag_must_suit_its_clock(lag, time, message):
    with pytest.raises(InputError, match=f"columns.before.lag .*{message}"):
        read(pl.DataFrame({"id": [1], "t": [time], "y": [5]}), lag_study(lag=lag))
