import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedrobust import Study
from fedrobust.public import axes, products
from fedrobust.public.basis import Basis
from fedrobust.public.kernels import KERNELS

KINDS = [{"range": [0, 1]}, {"range": [0, 1], "linear": True}, {"range": [0, 1], "cyclic": True}, {"levels": [1, 2, 3]}]


def basis_of(terms, **model):
    """`terms` lists, for each term, the settings of its inputs."""
    names = [[f"x{i}{j}" for j in range(len(term))] for i, term in enumerate(terms)]
    columns = {f"x{i}{j}": column for i, term in enumerate(terms) for j, column in enumerate(term)}
    study = {"outcome": "y", "terms": names, "independent_rows": True, "model": model}
    return Basis(Study.from_dict(study | {"columns": columns | {"y": {"range": [0, 1]}}}))


bases = st.builds(
    basis_of,
    st.lists(st.lists(st.sampled_from(KINDS), min_size=1, max_size=3), min_size=1, max_size=3),
    kernel=st.sampled_from(["gaussian", "matern", "spline"]),
    features=st.sampled_from([5, 12, 24]),
)
quick = settings(max_examples=25, derandomize=True, deadline=None)


@quick
@given(bases)
def test_values_on_the_grid_give_the_coefficients_back(basis):
    coefficients = np.random.default_rng(0).standard_normal((basis.size, 3))
    assert basis.from_grid(basis.on_grid @ coefficients) == pytest.approx(coefficients, abs=1e-9)


@quick
@given(bases)
def test_quick_products_equal_those_with_the_features(basis):
    rng = np.random.default_rng(0)
    unit = basis.snap_to_levels(rng.random((len(basis.columns), 300)))
    unit[:, 0], unit[:, 1] = 0, 1
    features, beta, values = basis(unit), rng.standard_normal(basis.size), rng.standard_normal(300)
    starts = np.array([0, 1, 170])
    assert products.times(basis, unit, beta) == pytest.approx(beta @ features)
    expected = np.add.reduceat(features * values, starts, axis=1)
    assert products.sums(basis, unit, values, starts) == pytest.approx(expected, abs=1e-9)


def test_the_gram_matrix_from_counts_is_exact():
    basis = basis_of([[kind] for kind in [*KINDS, KINDS[0]]])
    unit = basis.snap_to_levels(np.random.default_rng(0).random((5, 2000)))
    assert products.additive_gram(basis, unit) == pytest.approx(basis(unit) @ basis(unit).T, abs=1e-8)
    weights = unit[0] ** 2
    assert products.additive_gram(basis, unit, weights) == pytest.approx(
        weights * basis(unit) @ basis(unit).T, abs=1e-8
    )


@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
@pytest.mark.parametrize("count", [3, 8, 24, 100])
def test_features_do_not_depend_on_how_the_eigensolver_rounds_or_signs(kernel, count, monkeypatch):
    usual, eigh, rng = axes._nystrom.__wrapped__(kernel, count), np.linalg.eigh, np.random.default_rng(0)

    def another_build(matrix):
        values, vectors = eigh(matrix * (1 + 2e-16 * rng.standard_normal(matrix.shape)))
        return values, vectors * rng.choice([-1, 1], len(values))

    monkeypatch.setattr(np.linalg, "eigh", another_build)
    assert axes._nystrom.__wrapped__(kernel, count).table == pytest.approx(usual.table, abs=1e-5)


def test_a_cyclic_input_meets_itself():
    basis = basis_of([[KINDS[2], KINDS[0]]])
    assert basis(np.array([[0.0], [0.3]])) == pytest.approx(basis(np.array([[1.0], [0.3]])), abs=1e-9)
