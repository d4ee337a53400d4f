"""The scikit-learn pipelines that we are compared with. Inputs are rows in the unit cube."""

import itertools
import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import HuberRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

warnings.filterwarnings("ignore", category=ConvergenceWarning)


def huber(alpha):
    return HuberRegressor(alpha=alpha, max_iter=1000)


def spline_huber(knots, alpha=1e-4):
    return make_pipeline(SplineTransformer(n_knots=knots), huber(alpha))


def nystroem(gamma, components, regressor):
    return make_pipeline(Nystroem(gamma=gamma, n_components=components, random_state=0), regressor)


def candidates(inputs, joint):
    """Pipelines over a grid of settings."""
    if not joint:
        yield from (spline_huber(*pair) for pair in itertools.product((4, 6, 8, 10, 14), (1e-4, 0.1)))
    if joint or inputs == 1:
        gammas, components = ((2, 4, 8), 256) if joint else ((5, 10, 20, 40), 24)
        yield from (nystroem(g, components, huber(alpha)) for g, alpha in itertools.product(gammas, (1e-3, 0.03, 0.3)))
