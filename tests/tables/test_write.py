import csv
import io

import pandas as pd
import polars as pl

from fedrobust.tables.write import write_csv, write_predictions
from tests.tables.samples import STUDY


def predictions(source):
    write_predictions(source, STUDY, lambda inputs: {"fit": -2 * inputs[0]}, stream := io.BytesIO())
    return list(csv.reader(io.StringIO(stream.getvalue().decode())))


def test_cells_stay_as_typed_and_in_order(file):
    path = file('Title\nid;temp ;Sex;n;n\n007;37,50;TRUE;"a;\nb";1e3\n\n008;99;0;NA;\n')
    assert predictions(path) == [
        ["id", "temp ", "Sex", "n", "n", "fit"],
        ["007", "37,50", "TRUE", "a;\nb", "1e3", "-75.0"],
        ["008", "99", "0", "NA", "", ""],
    ]


def test_a_header_alone_gives_a_header(file):
    assert predictions(file("Temp,Sex\n")) == [["Temp", "Sex", "fit"]]


def test_an_earlier_result_is_kept_under_another_name():
    frame = pd.DataFrame({"Temp": [37], "Sex": [1], "fit": [5], "input_fit": [6]})
    assert predictions(frame) == [
        ["Temp", "Sex", "input_input_fit", "input_fit", "fit"],
        ["37", "1", "5", "6", "-74.0"],
    ]


def test_formulas_stay_text_and_numbers_stay_numbers(file, tmp_path):
    formulas, numbers = ["=1+1", "@SUM(A1)", "-2+3", "+A1", " =A1", "\tx"], ["-1.5", "-1,5", "-2e-3", "+4", "-", "a=b"]
    expected = ["'=name", *(f"'{cell}" for cell in formulas), *numbers]
    frame = pl.DataFrame({"=name": formulas + numbers, "Temp": float("nan"), "Sex": -0.0})
    write_csv(frame, tmp_path / "out.csv")
    written = list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [row[0] for row in written] == expected
    assert written[1][1:] == ["", "-0.0"]
    assert [row[0] for row in predictions(file(frame.write_csv()))] == expected
