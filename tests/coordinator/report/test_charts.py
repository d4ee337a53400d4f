import re
from xml.etree import ElementTree

import numpy as np
import pytest

from fedrobust.coordinator.report.charts import Band, Mark, Series, Support, line_chart
from fedrobust.coordinator.report.heatmap import heat_map, shade_edges
from fedrobust.coordinator.report.scales import Scale


def texts(svg):
    return {text.text: text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def lines(svg):
    paths = ElementTree.fromstring(svg).iterfind("./{*}svg/{*}g/{*}path")
    return [
        [np.array(re.findall(r"([-\d.]+),([-\d.]+)", run), dtype=float) for run in path.get("d").split("M")[1:]]
        for path in paths
    ]


@pytest.mark.parametrize("log", [False, True])
def test_points_lie_at_their_ticks(log):
    svg = line_chart([Series("a", [10, 20, 50], [2, 10, 20])], x_label="x", y_label="y", log_x=log, log_y=log)
    ((points,),) = lines(svg)
    across, down = (
        {text.text: float(text.get(axis)) for text in group if text.get(axis)}
        for group, axis in zip(ElementTree.fromstring(svg).findall("./{*}g"), "xy", strict=True)
    )
    assert points[1].tolist() == [across["20"], down["10"]]


def test_what_cannot_be_drawn_leaves_a_gap():
    series = Series("a", range(1, 8), [1, 2, np.nan, 3, 0, 4, np.inf], bands=[Band("b", np.zeros(7), np.ones(7))])
    svg = line_chart([series], x_label="x", y_label="y", log_y=True)
    assert [len(run) for run in lines(svg)[0]] == [2, 1, 1]
    assert not re.search("nan|inf", svg)


def test_a_mark_beyond_the_data_widens_the_axis():
    svg = line_chart([Series("a", [1, 10], [3, 3])], x_label="x", y_label="y", log_x=True, marks=[Mark("<b>", 1000)])
    assert {"<b>", "1000"} <= set(texts(svg))


def test_stretches_with_few_people_are_shaded():
    x = np.arange(11.0)
    support = Support("people", "few people", x, 10.0 * (x > 1), (x < 2) | (x > 7))
    svg = line_chart([Series("a", x, x)], x_label="x", y_label="y", support=support)
    ((points,),) = lines(svg)
    shades = ElementTree.fromstring(svg).iterfind(".//{*}rect[@class='few']")
    ends = [(float(shade.get("x")), float(shade.get("x")) + float(shade.get("width"))) for shade in shades]
    np.testing.assert_allclose(np.interp(ends, points[:, 0], x), [(0, 1.5), (7.5, 10)], atol=0.01)


def test_a_heat_map_darkens_upward_and_masks_the_right():
    line = np.linspace(0, 1, 11)
    x, y = np.meshgrid(line, line, indexing="ij")
    svg = heat_map(line, line, y, x > 0.5, shade_edges(y), x_label="x", y_label="y", title="t", key="few")
    areas = {path.get("stroke"): path.get("d") for path in ElementTree.fromstring(svg).iterfind("./{*}svg/{*}path")}
    assert set(re.findall(r"M(\d+),\d+H(\d+)", areas.pop("#dedede"))) == {("66", "120")}
    from_top = sorted(areas, key=lambda colour: int(re.search(r",(\d+)", areas[colour])[1]))
    assert from_top == sorted(areas, key=lambda colour: sum(bytes.fromhex(colour[1:])))


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([0.1, 0.4], ["0.1", "0.15", "0.2", "0.25", "0.3", "0.35", "0.4"]),
        ([-25_000, 12_000], ["−20,000", "−10,000", "0", "10,000"]),
        ([98, 98], ["94", "96", "98", "100", "102"]),
    ],
)
def test_ticks_are_round(values, labels):
    assert [label for _, label in Scale.around(values, 0, 100).ticks()] == labels
