"""Both simulations of "How Many Machines Can We Use in Parallel Computing for Kernel Ridge Regression?"

python -m benchmarks.paper_machines
"""

import logging

import numpy as np

from benchmarks import papers
from benchmarks.scenarios import probe_points, unit_study
from fedrobust.coordinator.report.charts import Mark, Series, line_chart
from fedrobust.coordinator.report.frame import COLOURS
from fedrobust.coordinator.wald import Spectrum
from fedrobust.public.basis import basis_for
from fedrobust.public.threads import serial_blas
from fedrobust.tables.rows import Rows

SIZES = tuple(2**power for power in range(9, 14))
EXPONENTS = tuple(step / 10 for step in range(1, 9))  # ρ, for N^ρ machines
LEVEL = 0.05
# The penalty is an assumption: these are the powers of N that balance bias and variance, times a constant.
ESTIMATION, TESTING = -4 / 5, -8 / 9


def spline(x):
    """An assumption: our copy of the paper has lost this formula."""
    return 0.6 * np.sin(1.5 * np.pi * x[0])


def additive(x):
    return 0.4 * np.sin(1.5 * np.pi * x[0]) + 0.1 * (0.5 - x[1]) ** 3


INPUTS = {spline: 1, additive: 2}


def sample(truth, size, seed):
    """Inputs, and the outcome with c = 1 and with c = 0."""
    rng = np.random.default_rng(seed)
    x, noise = rng.random((INPUTS[truth], size)), rng.standard_normal(size)
    return x, np.array([truth(x) + noise, noise])


def through_sites(study, x, y, machines):
    return papers.fit(study, [Rows(x[:, part], y[part]) for part in np.array_split(np.arange(len(y)), machines)])


def as_written(inputs, penalty):
    study = unit_study(inputs, model={"aggregation": "mean", "loss": "squared", "kernel": "spline", "penalty": penalty})
    return study, Spectrum.of(study)


def mean_of_ridges(features, outcomes, machines, penalty):
    """The mean of all machines' ridge fits, solved as one batch. Both arrays have a row per row of data.

    A release for each machine would take hours at 500 repetitions, so `paper` checks this against the product.
    """
    (size, width), total = features.shape, 0
    rows, larger = divmod(size, machines)
    for count, part in ((rows + 1, slice(larger * (rows + 1))), (rows, slice(larger * (rows + 1), None))):
        own, y = features[part].reshape(-1, count, width), outcomes[part].reshape(-1, count, outcomes.shape[1])
        level = np.median(y, axis=1, keepdims=True)  # where a site's rows leave the intercept open, it takes this
        if count < width:
            fits = own.mT @ np.linalg.solve(own @ own.mT + count * penalty * np.eye(count), y - level)
        else:
            fits = np.linalg.solve(own.mT @ own + count * penalty * np.eye(width), own.mT @ (y - level))
        total += count * np.vstack([level.sum(axis=0), fits.sum(axis=0)]) / size
    return total


def paper(truth, size, repeats, checked, constant):
    """For each ρ: the MSE, and the Wald test's power and size."""
    inputs, found = INPUTS[truth], np.full((repeats, len(EXPONENTS), 3), np.nan)
    _, estimating = as_written(inputs, constant * size**ESTIMATION)
    study, testing = as_written(inputs, constant * size**TESTING)
    basis, probes = basis_for(study), probe_points(inputs)
    at_probes, target = basis(probes), truth(probes)

    def fits(spectrum, features, outcomes):
        """For each ρ, a column of coefficients per outcome."""
        root = spectrum.functions * np.sqrt(spectrum.eigenvalues)
        design, with_level = features.T @ root, np.column_stack([np.eye(basis.size)[0], root])
        return [with_level @ mean_of_ridges(design, outcomes.T, round(size**e), spectrum.penalty) for e in EXPONENTS]

    for seed in range(repeats):
        x, outcomes = sample(truth, size, seed)
        features = basis(x)
        if seed < -(-repeats // 5):  # the paper has 100 repetitions for estimation, and 500 for testing
            curves = np.hstack(fits(estimating, features, outcomes[:1]))
            found[seed, :, 0] = np.mean((curves.T @ at_probes - target) ** 2, axis=1)
        for i, both in enumerate(fits(testing, features, outcomes)):
            tests = [testing.test(own, size, 1.0) for own in testing.coordinates(both).T]
            found[seed, i, 1:] = [test.p_value < LEVEL for test in tests]
            if seed < checked:
                product = through_sites(study, x, outcomes[0], round(size ** EXPONENTS[i])).test_wald(noise=1)
                np.testing.assert_allclose(tests[0].statistic, product.statistic, rtol=1e-3)
    return np.nanmean(found, axis=0)


def default(truth, size, repeats, weights):
    """The same for fedrobust's default fit and test, which are not told the noise's variance."""
    study, probes, found = unit_study(INPUTS[truth], model={"weights": weights}), probe_points(INPUTS[truth]), []
    for seed in range(repeats):
        x, outcomes = sample(truth, size, seed)
        for exponent in EXPONENTS:
            models = [through_sites(study, x, y, round(size**exponent)) for y in outcomes]
            error = np.mean((models[0].predict_inputs(probes)["fit"] - truth(probes)) ** 2)
            found.append([error, *(model.test_function(lambda inputs: 0) < LEVEL for model in models)])
    return np.reshape(found, (repeats, len(EXPONENTS), 3)).mean(axis=0)


def report(name, results, out):
    sizes = sorted({size for _, size in results})
    for i, (measure, bound) in enumerate({"MSE": 0.8, "power": 5 / 9, "size": 5 / 9}.items()):
        lines, series = {}, []
        for (method, size), found in results.items():
            label, ours = f"{method}, N = {size}", method == "default"
            lines[label], colour = found[:, i], COLOURS[sizes.index(size) % len(COLOURS)]
            series.append(Series(label, EXPONENTS, found[:, i], dashed=ours, dots=ours, colour=colour))
        papers.print_table(f"{name}: {measure} at ρ =", EXPONENTS, lines)
        chart = line_chart(
            series,
            title=f"The {name} model",
            x_label="ρ, for N^ρ machines",
            y_label=measure if measure == "MSE" else f"Share rejected ({measure})",
            log_y=measure == "MSE",
            y_range=None if measure == "MSE" else (0, 1),
            marks=[Mark("the spline's bound", bound)],
        )
        papers.save(out, f"machines-{name}-{measure.lower()}", chart)


def main(arguments=None):
    parser = papers.options(__doc__)
    parser.add_argument(
        "--repeats", type=papers.count, default=500, help="of the paper's test; a fifth as many for MSE"
    )
    parser.add_argument("--checked", type=int, default=1, help="repetitions also run site by site")
    parser.add_argument("--default-repeats", type=papers.count, default=500, help="of fedrobust's default")
    parser.add_argument("--default-sizes", type=int, nargs="*", choices=SIZES, default=SIZES, help="its values of N")
    parser.add_argument("--weights", choices=("precision", "rows"), default="precision", help="its model.weights")
    parser.add_argument("--constant", type=float, default=1.0, help="multiplies the paper's penalties")
    asked = parser.parse_args(arguments)
    if asked.quick:
        asked.repeats, asked.default_repeats, asked.default_sizes = 20, 1, SIZES[:1]
    for truth in INPUTS:
        with serial_blas():
            sizes = SIZES[:1] if asked.quick else SIZES
            results = {
                ("paper", size): paper(truth, size, asked.repeats, asked.checked, asked.constant) for size in sizes
            }
        results |= {
            ("default", size): default(truth, size, asked.default_repeats, asked.weights)
            for size in asked.default_sizes
        }
        report(truth.__name__, results, asked.out)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # the Wald test warns of small sites, which are the point here
    main()
