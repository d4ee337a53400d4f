from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import paper_dependence, paper_machines, papers
from benchmarks.paper_dependence import PAPER, Autoregression, Chain
from fedrobust.simulation import split_by_time


def tables(text):
    """Each printed table's lines by label, under the words that start its header."""
    found = {}
    for table in text.strip().split("\n\n"):
        header, _, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        found[header[0].partition(" at ")[0]] = {line[0]: np.array(line[1:], dtype=float) for line in lines}
    return found


def figures(folder):
    return [ElementTree.parse(path) for path in folder.glob("*.svg")]


@pytest.mark.parametrize("process", [Autoregression(0.9), Chain(0.5)])
def test_the_first_papers_settings_give_its_estimator(process):
    (rows, points), penalty = paper_dependence.sample(process, 1000, 0), 0.1 * 1000**-0.4
    sites, exact = split_by_time(rows, 2).values(), 0
    for site in sites:
        weights = np.linalg.solve(
            np.exp(-((site.inputs.T - site.inputs) ** 2)) + 500 * penalty * np.eye(500), site.outcome
        )
        exact += np.exp(-((points.T - site.inputs) ** 2)) @ weights / 2
    model = papers.fit(paper_dependence.study_for(PAPER, process, 1000), sites)
    np.testing.assert_allclose(model.predict_inputs(points)["fit"], exact, atol=2e-3)


@pytest.mark.parametrize(("process", "variance"), [(Autoregression(0.6), 0.25 / 0.64), (Chain(0.6), 2)])
def test_the_processes_have_the_stated_memory(process, variance):
    x = process.draw(np.random.default_rng(0), 100_000)
    assert (x.var(), np.corrcoef(x[1:], x[:-1])[0, 1]) == pytest.approx((variance, 0.6), rel=0.03)


def test_the_first_paper_in_quick_mode(tmp_path, capsys):
    paper_dependence.main(["--quick", "--out", str(tmp_path)])
    found = tables(capsys.readouterr().out)
    weak, medium, strong = (found["Autoregression: MSE"][f"paper, φ = {phi}"][1] for phi in (0.3, 0.6, 0.9))
    assert 0.3 < weak < medium < strong
    machines = found["Machines: MSE"]
    assert machines["default, 96 features"][:-1].max() < machines["paper"][:-1].min() / 10
    assert len(figures(tmp_path)) == 5


def test_the_second_paper_in_quick_mode(tmp_path, capsys):
    paper_machines.main(["--quick", "--out", str(tmp_path)])
    found = tables(capsys.readouterr().out)
    for model in ("spline", "additive"):
        error, power, size = (found[f"{model}: {what}"]["paper, N = 512"] for what in ("MSE", "power", "size"))
        assert error[-1] > 2 * error[0]
        assert power[:4].min() > 0.9
        assert size[:4].mean() < 0.15
        assert found[f"{model}: MSE"]["default, N = 512"][0] < 0.03
    assert len(figures(tmp_path)) == 6
