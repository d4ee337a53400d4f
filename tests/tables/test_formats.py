import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from fedrobust.public.errors import InputError
from fedrobust.tables import records, sources, workbook
from fedrobust.tables.delimited import DelimitedTable
from fedrobust.tables.load import site_name
from fedrobust.tables.reading import Reading
from tests.tables.samples import BODY, CELLS, CSV, HEADER, assert_is_sample, read

GERMAN = CSV.replace(",", ";").replace(".", ",")
SHEET = [list(CELLS), *zip(*CELLS.values(), strict=True)]


def zipped(*members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number, member in enumerate(members):
            archive.writestr(f"{number}.csv", member)
    return content.getvalue()


def xlsx(corner=(0, 0), **sheets):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return content.getvalue()


SPELLINGS = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "decimal commas": GERMAN,
    "semicolons with points": CSV.replace(",", ";"),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "byte-order mark": "\ufeff" + CSV,
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "Mac line ends": CSV.replace("\n", "\r"),
    "no last line end": CSV.strip(),
    "title": 'Ward 5; "vitals", 2024\nTemp,°C\n\n' + CSV,
    "padded title": "Vitals,,,,\n,,,,\n" + CSV,
    "separator line": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CSV.replace("\n", "\n\n  \n,,,,\n"),
    "header spelling": " ID , Minute,TEMP,s ex,hr\n" + BODY,
    "spaces in cells": CSV.replace(",", " , "),
    "every row ends in a separator": CSV.replace("\n", ",\n"),
    "data rows end in a separator": HEADER + BODY.replace("\n", ",\n"),
    "the header ends in a separator": HEADER.replace("\n", ",\n") + BODY,
    "notes with line breaks": HEADER.replace("\n", ",note\n") + BODY.replace("\n", ',"a, ""b""\nc"\n'),
    "notes that end in a line break": HEADER.replace("\n", ",note\n") + BODY.replace("\n", ',"a\n"\n'),
    "quote marks in bare notes": HEADER.replace("\n", ",note\n") + BODY.replace("\n", ',a "b" c\n'),
    "columns reversed": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CSV.splitlines()),
    "totals and a note": CSV + "Total,1500,151.25,2,380.5\n\n(4 rows)\n",
    "thousands": CSV.replace("1440", '"1,440"'),
    "thousands with decimal commas": GERMAN.replace("1440", "1.440"),
    "units in cells": CSV.replace("36.5", "36.5 °C"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zip": zipped(CSV),
    "xlsx": xlsx(data=SHEET),
    "xlsx with a title": xlsx((2, 1), about=[["Notes"]], data=[["Vitals"], [], *SHEET, [], ["Total", 1500]]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("block_bytes", [2**22, 40])
def test_every_spelling_gives_the_same_rows(file, monkeypatch, spelling, block_bytes):
    monkeypatch.setattr(records, "BLOCK_BYTES", block_bytes)
    assert_is_sample(read(file(SPELLINGS[spelling])))


def test_parquet_with_a_literal_name(tmp_path):
    pl.DataFrame(CELLS).write_parquet(tmp_path / "a[1]*.parquet")
    pl.DataFrame(CELLS).head(1).write_parquet(tmp_path / "a1.parquet")
    assert_is_sample(read(tmp_path / "a[1]*.parquet"))


@pytest.mark.parametrize(
    "types",
    [
        {},
        {"id": "str", "Sex": "category", "Temp": "object"},
        {"id": "Int64", "Sex": "boolean", "Temp": "Float64", "HR": "float32"},
        {"id": "float64", "Sex": "bool", "Temp": "string", "minute": "category"},
    ],
)
def test_pandas_types(types):
    frame = pd.DataFrame(CELLS).astype(types)
    assert_is_sample(read(frame))
    assert_is_sample(read(frame.set_index(["id", "minute"])))
    assert_is_sample(read(frame.reindex(range(5))), {"id is missing": 1})


@pytest.mark.parametrize("types", [{}, {"id": pl.Float32, "Sex": pl.Boolean, "HR": pl.Decimal(9, 2)}, pl.String])
def test_polars_types(types):
    frame = pl.DataFrame(CELLS).cast(types)
    assert_is_sample(read(frame))
    assert_is_sample(read(frame.lazy()))
    assert_is_sample(read(frame.with_columns(pl.col("id", "Sex").cast(pl.String).cast(pl.Categorical))))


def test_rows_share_no_memory_with_the_frame():
    frame = pd.DataFrame(CELLS | {"HR": [80.0, 90.0, 100.0, 999.0]})
    assert read(frame).outcome[-1] == 300
    assert frame["HR"].iloc[-1] == 999


def test_a_workbook_keeps_digits_ids_and_dates(file):
    rows = [["007", datetime(2024, 3, 1, 8, 30), 110 / 3, True, 1e-11], [7, datetime(2024, 3, 2), 37, False, 80]]
    found = read(file(xlsx(data=[list(CELLS), *rows])))
    assert found.people == 2
    assert found.inputs[0, 0] == pytest.approx(110 / 3, rel=1e-15)
    assert found.outcome[0] == 1e-11
    assert np.diff(found.time) == 15.5 * 3600


def test_two_fitting_sheets_need_a_setting(file):
    path = file(xlsx(old=SHEET[:2], new=SHEET))
    with pytest.raises(InputError, match="'old', 'new'; set sheet = "):
        read(path)
    assert_is_sample(read(path, sheet="new"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_a_setting(file, encoding):
    path = file(("Größe\n" + CSV).encode(encoding))
    with pytest.raises(InputError, match="set encoding = "):
        read(path)
    assert_is_sample(read(path, encoding=encoding))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("title\n" * 200 + CSV, "no column 'HR'.*first 100 rows"),
        (CSV.replace("Temp", "Tmp"), "no column 'Temp' .did you mean 'Tmp'"),
        (CSV.replace("\n", ",HR\n"), "columns 5 and 6 are both named 'HR'"),
        (CSV.replace("37.25", "37,25"), "row 3 has 6 cells but the header has 5"),
        (CSV.replace("37.25,", ""), "row 3 has 4 cells"),
        (CSV.replace("10,60,37.25,1,90.5", "10;60;37.25;1;90.5"), "row 3 has 1 cells"),
        (HEADER + BODY.replace("\n", ",1\n"), "row 2 has 6 cells"),
        (CSV.replace("\n", ",5'11\"\n").replace("HR,5'11\"", "HR,height"), "row 2 has a stray quote"),
        (CSV.replace("37.25", ' "37,25"'), "row 3 has a stray quote"),
        (CSV.replace("38", '"38'), "row 4 has a stray quote"),
        ((CSV + BODY * 50 + "é,0,37,1,80\n").encode("cp1252"), "not UTF-8"),
        (gzip.compress(CSV.encode())[:-9], "cannot read"),
        (zipped(CSV, CSV), "holds 2 files"),
        (xlsx(data=SHEET)[:-40], "cannot read"),
        (b"PAR1\x15 and no more", "may be damaged"),
        (b"\xd0\xcf\x11\xe0", "save it as xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_damaged_file_gets_its_cause(file, content, message):
    with pytest.raises(InputError, match=f"^site north: .*{message}"):
        read(file(content))


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "."])
def test_a_path_names_one_file(file, name):
    with pytest.raises(InputError, match="cannot read"):
        read(file(CSV).parent / name)


def test_limits_on_what_a_file_unpacks_to(file, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(file(gzip.compress(b"\n" * 2**22)))
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        read(file(xlsx((9000, 9000), data=SHEET)))
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="workbook unpacks"):
        read(file(xlsx(data=SHEET)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(*[st.text('ab1,;" \né', max_size=5)] * 3), max_size=6), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("x", "y", "z"), *rows, ("end", "of", "it")])
    columns = DelimitedTable(text.getvalue().encode(), ["x", "y", "z"], Reading()).read_all()
    found = list(zip(*(column.fill_null("") for column in columns), strict=True))
    assert found[:-1] == [row for row in rows if "".join(row).strip()]


def test_site_names():
    paths = ["a/ccu.csv", "b.CSV.gz", "st.mary.xlsx", "ward.5"]
    assert [site_name(path) for path in paths] == ["ccu", "b", "st.mary", "ward.5"]
