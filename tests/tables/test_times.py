from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fedrobust.public.errors import InputError
from tests.tables.samples import lag_study, read

STUDY = lag_study(lag="1h").replace(terms=["x"], columns={"y": {"range": [0, 9]}, "x": {"range": [0, 9]}})
MOMENT = datetime(2024, 2, 28, 13, 5, tzinfo=UTC).timestamp()


def seconds(cells, **settings):
    return read(pd.DataFrame({"t": cells, "id": 1, "x": 1, "y": 2}), STUDY, **settings).time


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-28T13:05:00",
        "2024-02-28 13:05",
        "2024-02-28T13:05:00.000Z",
        "2024-02-28T18:35+05:30",
        "2024-02-28 08:05:00 -0500",
        "2024-02-28 14:05:00+01",
        "2024/2/28 13:05 UTC",
        "28.02.2024 13:05",
        "28/02/2024, 13:05:00",
        "2/28/2024 1:05 PM",
        "28-Feb-24 13:05",
        "28FEB2024:13:05:00",
        "20240228T130500",
        "February 28, 2024 1:05 p.m.",
        "Wed, 28 Feb 2024 13:05:00 GMT",
        datetime(2024, 2, 28, 13, 5),
        pd.Timestamp("2024-02-28 14:05", tz="Europe/Berlin"),
    ],
)
def test_spellings_of_one_moment(cell):
    assert seconds([cell, None]).tolist() == [MOMENT]


def test_midnight_and_noon_on_a_twelve_hour_clock():
    assert np.diff(seconds(["2/28/2024 12:00 AM", "2/28/2024 12:00 PM"])) == 12 * 3600


def test_offsets_are_applied():
    assert np.diff(seconds(["2023-10-29T01:30+02:00", "2023-10-29T03:30+01:00"])) == 3 * 3600


@pytest.mark.parametrize(
    "cells", [["28.02.2024", "01.03.2024", "02.03.2024"], [date(2024, 2, 28), date(2024, 3, 1), date(2024, 3, 2)]]
)
def test_one_order_holds_for_every_row(cells):
    time = seconds(cells)
    assert ((time - time[0]) / 86_400).tolist() == [0, 2, 3]


def test_an_ambiguous_order_needs_a_setting():
    cells = ["01/03/2024", "02/03/2024"]
    for ambiguous in (cells, ["28/02/24"], ["13/01/2024", "01/13/2024"]):
        with pytest.raises(InputError, match="set date_order = "):
            seconds(ambiguous)
    assert np.diff(seconds(cells, date_order="dmy")) == 86_400
    assert np.diff(seconds(cells, date_order="mdy")) == 31 * 86_400
    assert seconds(["24-02-28 13:05"], date_order="ymd") == MOMENT


def test_a_format_reads_dates_that_look_like_numbers():
    assert seconds([202402281305], date_format="%Y%m%d%H%M") == MOMENT
    assert seconds([MOMENT, np.nan], date_format="%s", time_zone="Asia/Tokyo") == MOMENT


def test_a_zone_bridges_the_change_of_clocks():
    assert np.diff(seconds(["2023-10-29 01:30", "2023-10-29 03:30"], time_zone="Europe/Berlin")) == 3 * 3600
    assert np.diff(seconds(["2023-10-29", "2023-10-30"], time_zone="Europe/Berlin")) == 86_400


def test_a_local_time_that_occurs_twice_is_not_guessed():
    cells = ["2023-10-29 01:30", "2023-10-29 02:30", "2023-10-29 02:30", "2023-10-29 03:30"]
    with pytest.raises(InputError, match=r"data row 2, a time that occurs twice.*clock_change"):
        seconds(cells, time_zone="Europe/Berlin")
    assert np.diff(seconds(cells, time_zone="Europe/Berlin", clock_change="leave-out")) == 3 * 3600
    frame = pl.DataFrame({"t": cells, "id": 1, "y": 5})
    with pytest.raises(InputError, match=r"02:30 twice.*set time_zone"):
        read(frame, lag_study(lag="1h"))
    assert len(read(frame, lag_study(lag="1h"), time_zone="UTC")) == 3


def test_times_with_and_without_an_offset_need_a_zone():
    cells = ["2024-02-28T13:05Z", "2024-02-28T14:05"]
    with pytest.raises(InputError, match="set time_zone"):
        seconds(cells)
    assert seconds(cells, time_zone="Europe/Berlin").tolist() == [MOMENT, MOMENT]


@pytest.mark.parametrize("cell", ["2024-02-30", "2024-02-28 25:00", "13:05", "2024-02-28 13:05 EST", "yesterday"])
def test_what_is_no_moment_is_named(cell):
    with pytest.raises(InputError, match=f"column 't' has '{cell}' in data row 3"):
        seconds(["2024-02-27", "2024-02-28", cell])
