import numpy as np
import pandas as pd
import polars as pl
import pytest

from fedrobust.public.errors import InputError
from fedrobust.tables.load import load_inputs, load_sites
from fedrobust.tables.reading import Reading
from tests.tables.samples import CELLS, COLUMNS, CSV, HEADER, STUDY, assert_is_sample, lag_study, read


def sample(**changes):
    return pl.DataFrame(CELLS | changes, strict=False)


def test_each_row_left_out_has_one_cause(file):
    bad = ",0,,1,\n9,,37,1,80\n" + "9,5,37,1,\n" * 10 + "9,5,,1,80\n" * 10 + "9,5,inf,1,80\n9,5,37,NA,80\n9,5,-17,,80\n"
    causes = {"id": 1, "minute": 1, "HR": 10, "Temp": 11, "Sex": 1}
    expected = {f"{name} is missing": count for name, count in causes.items()} | {"Temp is outside 33 to 42": 1}
    assert_is_sample(read(file(CSV + bad)), expected)


def test_an_outcome_is_clipped_and_a_cyclic_input_left_out():
    study = STUDY.replace(columns=COLUMNS | {"Temp": {"range": [36.5, 39], "cyclic": True}})
    rows = read(sample(HR=[-5, 300, 100, 999]), study)
    assert (rows.outcome.tolist(), rows.clipped) == ([0, 300, 100], 1)
    assert rows.left_out == {"Temp is outside 36.5 to 39": 1}


@pytest.mark.parametrize("content", [HEADER, HEADER.strip(), HEADER + "\n\n"])
def test_a_header_alone_gives_no_rows(file, content):
    rows = read(file(content))
    assert (rows.inputs.shape, rows.people, rows.left_out) == ((2, 0), 0, {})
    assert load_sites(STUDY, file(content), "Sex") == {}
    assert len(read(file("id,t,y\n"), lag_study(lag="1h"))) == 0


def test_another_unit_is_an_error_until_it_is_converted():
    frame = sample(Temp=[97.7, 99.05, 100.4, 107.6]).rename({"Temp": "temp_f"})
    with pytest.raises(InputError, match=r"site north: most of column 'Temp' is outside its range of 33 to 42 °C"):
        read(frame, columns={"Temp": {"name": "temp_f"}})
    rows = read(frame, columns={"Temp": {"name": "temp_f", "factor": 5 / 9, "offset": -160 / 9}})
    assert rows.inputs[0].tolist() == [36.5, 37.25, 38, 42]


@pytest.mark.parametrize(
    "cells", [["True", "TRUE", "false", "False"], ["1.0", " 1", "0.0", "0"], ["yes", "1", "no", "0"]]
)
def test_truth_values_are_ones_and_zeros(cells):
    assert_is_sample(read(sample(Sex=cells)))
    assert_is_sample(read(sample(Sex=cells), STUDY.replace(columns=COLUMNS | {"Sex": {"range": [0, 1]}})))
    assert_is_sample(read(sample(), STUDY.replace(columns=COLUMNS | {"Sex": {"levels": [False, True]}})))


def test_levels_keep_the_order_of_the_study_whichever_a_site_has():
    study = STUDY.replace(columns=COLUMNS | {"Sex": {"levels": ["unseen", "None", "b"]}})
    rows = read(sample(Sex=["B", "none", "NA", "b "]), study)
    assert (rows.inputs[1].tolist(), rows.left_out) == ([2, 1, 2], {"Sex is missing": 1})


def test_an_unknown_level_is_an_error_until_it_is_mapped():
    frame = sample(Sex=["m", "M", "w", "w"])
    with pytest.raises(InputError, match=r"site north: column 'Sex' has 'M' in data row 2, which is not one of its"):
        read(frame)
    assert_is_sample(read(frame, columns={"Sex": {"levels": {"m": 1, "w": 0}}}))
    assert_is_sample(read(sample(Sex=[2.0, 2.0, 1.0, 1.0]), columns={"Sex": {"levels": {"1": "0", "2": "1"}}}))


def test_text_among_numbers_is_an_error_until_it_is_a_marker(file):
    path = file(CSV + "9,5,<33,1,80\n9,5,37,1,-999.0\n")
    with pytest.raises(InputError, match=r"'Temp' has '<33' in data row 5, which is not a number.*missing = \['<33'\]"):
        read(path)
    rows = read(path, missing=[-999], columns={"Temp": {"missing": ["<33"]}})
    assert_is_sample(rows, {"Temp is missing": 1, "HR is missing": 1})


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.234"), (";", "1,234"), (",", '"1,234"')])
def test_a_mark_that_may_be_either_needs_a_setting(file, separator, cell):
    path = file(HEADER.replace(",", separator) + separator.join(["1", cell, "37", "1", "80"]))
    with pytest.raises(InputError, match="set decimal = "):
        read(path)
    for decimal in ".,":
        assert read(path, decimal=decimal).time[0] == (1.234 if decimal in cell else 1234)


@pytest.mark.parametrize("cells", [[0, 1, 1, None], [True] * 4, ["yes", "no"] * 2, ["dead", "alive"] * 2])
def test_a_yes_or_no_outcome_is_refused(cells):
    with pytest.raises(InputError, match="regression for a continuous outcome"):
        read(sample(HR=cells))


@pytest.mark.parametrize("cells", [[98, 98, 98, 70], [98] * 4, [0] * 4, [1] * 4, [0, 1, 1, 2]])
def test_few_distinct_outcomes_are_read(cells):
    assert read(sample(HR=cells)).outcome.tolist() == cells


def test_people_are_numbered_alike_in_any_type_and_order(file):
    ids = np.random.default_rng(0).integers(-5, 2000, 300)
    frame = pd.DataFrame({"id": ids, "minute": 0, "Temp": 37, "Sex": 1, "HR": 80})
    expected = np.unique(ids, return_inverse=True)[1]
    for variant in (frame, frame.astype(float), frame.astype(str), frame.sample(frac=1, random_state=0)):
        for source in (variant, file(variant.to_csv(index=False))):
            np.testing.assert_array_equal(read(source).person, expected[variant.index])


def test_long_and_padded_ids_stay_apart(file):
    ids = ["007", "7", "1" * 30 + "1", "1" * 30 + "2", "1e3", "1000", "a", "A"]
    assert read(file(HEADER + "".join(f"{id},0,37,1,80\n" for id in ids))).people == len(ids)
    assert read(sample(id=[2**62 + step for step in range(4)])).people == 4


@pytest.mark.parametrize("ids", [[1e17] * 4, ["1.23457E+17"] * 4])
def test_ids_that_have_lost_digits_are_refused(ids):
    with pytest.raises(InputError, match=r"column 'id'.* as text"):
        read(sample(id=ids))


def test_one_column_does_not_serve_two_names_by_letter_case():
    study = STUDY.replace(terms=["Temp", "hr"], columns=COLUMNS | {"hr": {"range": [0, 24]}})
    with pytest.raises(InputError, match="no column 'hr'"):
        read(sample(), study)


def test_sites_of_one_file_equal_files_of_their_own():
    random = np.random.default_rng(1)
    cells = {"site": random.choice(["NA", "b", "c"], 600), "id": random.integers(0, 90, 600)}
    frame = pl.DataFrame(cells | {"t": random.integers(0, 4, 600), "y": random.uniform(0, 110, 600)})
    sites = load_sites(lag_study(lag=1), frame, "site")
    assert list(sites) == ["NA", "b", "c"]
    for name, rows in sites.items():
        alone = read(frame.filter(site=name), lag_study(lag=1))
        np.testing.assert_equal(vars(rows), vars(alone))


def test_a_site_in_another_unit_is_caught_and_a_tiny_one_is_not():
    def load(temperatures):
        site = ["big"] * 200 + ["odd"] * len(temperatures)
        cells = {"site": site, "Temp": [37.0] * 200 + temperatures}
        return load_sites(STUDY, pd.DataFrame(cells | {"id": 1, "minute": 0, "Sex": 1, "HR": 80}), "site")

    assert load([-17.0, 0.0, 37.0])["odd"].left_out == {"Temp is outside 33 to 42": 2}
    with pytest.raises(InputError, match="site odd: most of column 'Temp'"):
        load([98.6, 99.0, 100.2, 97.9, 98.1])


def test_inputs_need_only_their_own_columns(file):
    inputs = load_inputs(STUDY, file("Sex,Temp,note\n1,37,\n\n0,99,\n,,seen\n"))
    np.testing.assert_array_equal(inputs, [[37, np.nan, np.nan], [1, 0, np.nan]])


def test_an_empty_line_among_single_cells_is_a_missing_value(file):
    study = STUDY.replace(terms=["Temp"])
    np.testing.assert_array_equal(load_inputs(study, file("Temp\n37\n\n38\n\n")), [[37, np.nan, 38]])
    assert load_inputs(study, file("Temp\n37,5\n"), reading=Reading(decimal=",")).tolist() == [[37.5]]


def test_a_last_row_with_the_level_total_is_data(file):
    study = STUDY.replace(columns=COLUMNS | {"Sex": {"levels": ["partial", "total"]}})
    assert load_inputs(study, file("Sex,Temp\npartial,37\ntotal,37\n"))[1].tolist() == [0, 1]


@pytest.mark.parametrize(
    "wrong", [{"time_zone": "Mars"}, {"encoding": "rot13"}, {"decimals": ","}, {"columns": {"a": {"factor": 0}}}]
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Reading.from_dict(wrong)


def test_each_of_two_decimal_marks_is_read_until_a_cell_could_be_either():
    assert_is_sample(read(sample(Temp=["36,5", "37.25", "38", "39,5"])))
    with pytest.raises(InputError, match=r"'1\.440' in data row 4.*set decimal = "):
        read(sample(Temp=["36,5", "37.25", "38", "39,5"], minute=["0", "60", "0", "1.440"]))
