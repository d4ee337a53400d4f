import shutil
import sys

import pytest

from benchmarks.speed.__main__ import main
from benchmarks.speed.bench import Bench
from benchmarks.speed.cases import CASES
from benchmarks.speed.table import COLUMNS, Target


def lines(text):
    header, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.split("\n\n")[0].splitlines())
    assert tuple(header) == COLUMNS
    return [dict(zip(header, line, strict=True)) for line in body]


def test_every_case_runs_and_every_contender_finds_the_truth(capsys, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # waiting threads spin, which is slow on a busy machine
    main(["--quick"])
    printed = capsys.readouterr()
    table = lines(printed.out)
    assert sum(bool(line["Work"]) for line in table) == len(CASES)
    assert ("mgcv::bam" in printed.out) != ("bam is skipped" in printed.err)
    errors = [(line["By"], float(line["Error"])) for line in table if line["Error"]]
    assert len(errors) > 2 * len(CASES)
    for by, error in errors:
        assert 0 < error < (0.5 if "Ridge" in by or "people" in by else 0.05), by
    verdicts = [line["Result"] for line in table if line["Target"]]
    assert set(verdicts) <= {"met", "**missed**"}
    assert f"{verdicts.count('met')} of {len(verdicts)} targets met" in printed.out


def test_one_case_runs_without_peers(capsys):
    main(["--quick", "--ours", "additive"])
    assert [(line["By"], line["Target"]) for line in lines(capsys.readouterr().out)] == [("fedrobust", "")]


def test_an_unknown_case_is_named(capsys):
    with pytest.raises(SystemExit):
        main(["jiont"])
    assert "there is no case 'jiont'" in capsys.readouterr().err


def test_bam_is_skipped_without_r(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert Bench(tmp_path, repeats=1, peers=True).bam(None) is None
    assert "bam is skipped" in capsys.readouterr().err


def test_peak_memory_is_the_commands_own(tmp_path):
    bench = Bench(tmp_path, repeats=1, peers=False)
    idle, busy = (bench.command(sys.executable, "-c", f"b'x' * {size}").peak_bytes for size in (0, 100 * 2**20))
    assert idle < 30 * 2**20
    assert busy - idle == pytest.approx(100 * 2**20, rel=0.1)


def test_a_verdict_follows_from_the_figures():
    assert Target("{}×", 30, 25, at_least=True).cells() == ["30×", "≥ 25", "met"]
    assert Target("{}×", 30, 25).cells() == ["30×", "≤ 25", "**missed**"]
