"""The data that all contenders share: a known truth, normal noise, and 10% gross outliers of either sign."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import tomli_w

from benchmarks.scenarios import NOISE, outliers, probe_points, unit_study


@dataclass(frozen=True)
class Sample:
    truth: Callable
    inputs: int
    rows: int
    joint: bool = False

    @property
    def name(self):
        return f"{self.truth.__name__}-{self.inputs}-{self.rows}"

    @property
    def study(self):
        return unit_study(self.inputs, self.joint)

    def error(self, fit):
        """Mean squared error against the truth, of a fit at the probe points."""
        return float(np.mean((np.asarray(fit) - self.truth(probe_points(self.inputs))) ** 2))

    def columns(self):
        rng = np.random.default_rng(1)
        x = rng.random((self.inputs, self.rows))
        return np.vstack([x, self.truth(x) + NOISE * rng.standard_normal(self.rows) + outliers(rng, self.rows, 0.1)])

    def write(self, path):
        """Writes the kind of file that the path's suffix names."""
        match path.suffix:
            case ".rows":
                self.columns().tofile(path)
            case ".probes":
                probe_points(self.inputs).tofile(path)
            case ".csv":
                names = [*self.study.inputs, self.study.outcome]
                pl.DataFrame(dict(zip(names, self.columns(), strict=True))).write_csv(path, float_precision=5)
            case ".toml":
                path.write_text(tomli_w.dumps(self.study.to_dict()), encoding="utf-8")
