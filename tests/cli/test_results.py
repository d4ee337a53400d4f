import io
import re
import sys

from fedrobust.cli.results import finish
from tests.coordinator.report.models import model_of


def test_the_table_quotes_a_contrast_for_each_term(tmp_path, capsys):
    finish(model_of("plain"), tmp_path)
    printed = capsys.readouterr().out
    assert "from 300 people at 2 sites" in printed
    assert re.search(r"^Temp +39 °C vs 37 °C +1[56]\.\d+ \(.* to .*\) +< 0\.001", printed, re.MULTILINE)
    assert re.search(r"^Ward +surgical vs medical +-[45]\.\d", printed, re.MULTILINE)
    assert (tmp_path / "report.html").exists()


def test_references_are_measured_against_the_truth(tmp_path, capsys):
    fit = model_of("plain").curve("Temp").fit
    finish(model_of("plain"), tmp_path, {"truth": {"Temp": fit + 1}, "least squares": {"Temp": fit + 5}})
    assert capsys.readouterr().out.endswith("term  robust fit  least squares\nTemp  1.0         4.0\n")


def test_tied_data_get_a_caution_and_no_p_value(tmp_path, capsys, caplog):
    finish(model_of("all tied"), tmp_path)
    assert re.search(r"^Temp +n/a +n/a +n/a$", capsys.readouterr().out, re.MULTILINE)
    assert "sensor may be stuck" in caplog.text


def test_names_cannot_steer_the_terminal(tmp_path, capsys, caplog):
    model = model_of("hostile")
    caplog.clear()
    finish(model, tmp_path)
    for text in (capsys.readouterr().out, " ".join(caplog.messages)):
        assert r"[bold]\x1b[31m\u202e" in text
        assert text.replace("\n", "").isprintable()


def test_a_narrow_encoding_does_not_fail_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "ascii", write_through=True))
    finish(model_of("plain"), tmp_path)
    assert rb"39 \xb0C" in pipe.getvalue()
