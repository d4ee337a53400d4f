import sys

import pytest

from benchmarks import scale

pytestmark = [pytest.mark.network, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def test_the_bytes_on_the_wire_are_the_releases_and_little_more(capsys, monkeypatch):
    monkeypatch.setattr(scale, "IDLE_SECONDS", 4)
    scale.main(["--sites", "3"])
    lines = (line.split("|")[1:-1] for line in capsys.readouterr().out.split("\n\n")[0].splitlines()[2:])
    table = {name.strip(): values for name, *values in lines}
    measured, scaled = map(float, table["Exchange: sites to SuperLink, MB"])
    assert measured == pytest.approx(float(table["Releases, MB"][0]), rel=0.2)
    assert scaled == pytest.approx(measured * 1000 / 3, rel=0.02)


def test_too_many_sites_are_refused(capsys):
    with pytest.raises(SystemExit):
        scale.main(["--sites", "5000"])
    assert "this machine has room for 3 to" in capsys.readouterr().err
