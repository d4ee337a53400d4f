"""What is timed, one piece to a process: python -m benchmarks.speed.work NAME ROWS PROBES INPUTS SHAPE [OPTION]

ROWS and PROBES hold doubles, a column after another. Each piece imports only what it needs, before its clock starts,
and returns its seconds and its fit at the probes.
"""

import json
import sys
import time
from dataclasses import dataclass

import numpy as np

ROWS_PER_PERSON = 10
# The best of a few settings on these truths, which a user could not know. Tuning is not charged to the peers.
JOINT_KERNEL = {"gamma": 4, "components": 256}
LOCAL_KERNEL = {"gamma": 10, "components": 24}
SPLINE_KNOTS = 12


@dataclass(frozen=True)
class Task:
    file: str
    probes: np.ndarray
    joint: bool

    def arrays(self):
        columns = np.fromfile(self.file).reshape(len(self.probes) + 1, -1)
        return columns[:-1], columns[-1]

    def study(self, **dependence):
        from benchmarks.scenarios import unit_study

        return unit_study(len(self.probes), self.joint, **dependence)


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def site_fit(task, person=""):
    from benchmarks.scenarios import federate
    from fedrobust.tables.rows import Rows

    x, y = task.arrays()
    study = task.study(person=person) if person else task.study()
    seconds, model = timed(federate, study, [Rows(x, y, np.arange(len(y)) // ROWS_PER_PERSON if person else None)])
    return seconds, model.predict_inputs(task.probes)["fit"]


def masked_sites(task, count):
    from fedrobust import Policy
    from fedrobust.simulation import simulate_rows
    from fedrobust.tables.rows import Rows

    sites = {str(number): Rows(x, y) for number, (x, y) in enumerate(_shares(task, count))}
    seconds, model = timed(simulate_rows, task.study(), sites, Policy())
    return seconds, model.predict_inputs(task.probes)["fit"]


def predict(task, model_file):
    from fedrobust import Model

    model = Model.load(model_file)
    seconds, _ = timed(model.predict_inputs, task.arrays()[0])
    return seconds, model.predict_inputs(task.probes)["fit"]


def nystroem_huber(task):
    return _fit_peer(_nystroem_huber(JOINT_KERNEL), task, *task.arrays())


def nystroem_huber_from_csv(task, csv):
    import polars as pl

    table = pl.read_csv(csv)
    return _fit_peer(_nystroem_huber(JOINT_KERNEL), task, table.drop("y").to_numpy().T, table["y"].to_numpy())


def nystroem_ridge(task):
    from sklearn.linear_model import Ridge

    from benchmarks.peers import nystroem

    return _fit_peer(nystroem(**JOINT_KERNEL, regressor=Ridge(alpha=1.0)), task, *task.arrays())


def spline_huber(task):
    from sklearn.linear_model import HuberRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer

    return _fit_peer(make_pipeline(SplineTransformer(n_knots=SPLINE_KNOTS), HuberRegressor()), task, *task.arrays())


def local_loop(task, count):
    """Its curve is the mean of the local curves."""
    results = [_fit_peer(_nystroem_huber(LOCAL_KERNEL), task, x, y) for x, y in _shares(task, count)]
    return sum(seconds for seconds, _ in results), np.mean([fit for _, fit in results], axis=0)


def _nystroem_huber(kernel):
    from sklearn.linear_model import HuberRegressor

    from benchmarks.peers import nystroem

    return nystroem(**kernel, regressor=HuberRegressor())


def _fit_peer(pipeline, task, x, y):
    seconds, _ = timed(pipeline.fit, np.ascontiguousarray(x.T), y)
    return seconds, pipeline.predict(task.probes.T)


def _shares(task, count):
    x, y = task.arrays()
    return zip(np.split(x, int(count), axis=1), np.split(y, int(count)), strict=True)


if __name__ == "__main__":
    name, file, probes, inputs, shape, *options = sys.argv[1:]
    seconds, fit = globals()[name](Task(file, np.fromfile(probes).reshape(int(inputs), -1), shape == "joint"), *options)
    print(json.dumps({"seconds": seconds, "fit": fit.tolist()}))
