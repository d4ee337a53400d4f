"""Taking measurements, each in a process of its own, and none twice."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from benchmarks.scenarios import probe_points
from fedrobust import Model

HERE = Path(__file__).parent
FEDROBUST = (sys.executable, "-m", "fedrobust")
SHORT_SECONDS = 3  # anything shorter is repeated


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int  # of the whole process, with its imports and data
    error: float | None = None


class Bench:
    """A peer that is left out gives None in place of a measurement."""

    def __init__(self, folder, repeats, peers):
        self._folder, self._repeats, self._peers = folder, repeats, peers
        self._output = folder / "output"
        self._taken = {}

    def file(self, sample, suffix):
        if not (path := self._folder / f"{sample.name}{suffix}").exists():
            sample.write(path)
        return path

    def ours(self, work, sample, *options):
        return self._work([sys.executable, "-m", "benchmarks.speed.work", work.__name__], sample, *options)

    def peer(self, work, sample, *options, whole=False):
        command = [sys.executable, "-m", "benchmarks.speed.work", work.__name__]
        return self._work(command, sample, *options, whole=whole) if self._peers else None

    def bam(self, sample):
        return self._work(["Rscript", HERE / "bam.R"], sample) if self._peers and self._has_mgcv else None

    def command(self, *command):
        return self._best(command, lambda whole: whole)

    def simulate(self, sample):
        """The command, and the model file that it wrote."""
        out, files = self._folder / sample.name, [self.file(sample, suffix) for suffix in (".toml", ".csv")]
        whole = self.command(*FEDROBUST, "simulate", *files, "--out", out)
        fit = Model.load(out / "model.json").predict_inputs(probe_points(sample.inputs))["fit"]
        return replace(whole, error=sample.error(fit)), out / "model.json"

    def predict(self, model_file, sample):
        def read(whole):
            table = pl.read_csv(self._output)
            misses = table["fit"].to_numpy() - sample.truth(table.select(sample.study.inputs).to_numpy().T)
            return replace(whole, error=float((misses**2).mean()))

        return self._best([*FEDROBUST, "predict", model_file, self.file(sample, ".csv")], read)

    @cached_property
    def _has_mgcv(self):
        check = ["Rscript", "-e", "quit(status = !nzchar(system.file(package = 'mgcv')))"]
        if not (found := shutil.which("Rscript") and subprocess.run(check, capture_output=True).returncode == 0):
            print("bam is skipped: it needs R with mgcv (on Debian, r-base-core and r-cran-mgcv)", file=sys.stderr)
        return found

    def _work(self, program, sample, *options, whole=False):
        def read(process):
            told = json.loads(self._output.read_text())
            seconds = process.seconds if whole else told["seconds"]
            return Measurement(seconds, process.peak_bytes, sample.error(told["fit"]))

        files = [self.file(sample, suffix) for suffix in (".rows", ".probes")]
        return self._best([*program, *files, sample.inputs, "joint" if sample.joint else "additive", *options], read)

    def _best(self, command, read):
        if (command := tuple(map(str, command))) not in self._taken:
            runs = [read(self._run(command))]
            while len(runs) < self._repeats and runs[0].seconds < SHORT_SECONDS:
                runs.append(read(self._run(command)))
            self._taken[command] = min(runs, key=lambda run: run.seconds)
        return self._taken[command]

    def _run(self, command):
        meter = [sys.executable, "-S", HERE / "meter.py", self._output, *command]
        done = subprocess.run(meter, capture_output=True, text=True, cwd=HERE.parents[1])
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
        seconds, peak_bytes = done.stdout.split()
        return Measurement(float(seconds), int(peak_bytes))
