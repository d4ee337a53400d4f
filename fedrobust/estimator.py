"""A site's robust kernel regression as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.basis import Basis
from fedrobust.public.columns import Column
from fedrobust.public.errors import InputError
from fedrobust.public.limits import MAX_FEATURES, MAX_JOINT_INPUTS
from fedrobust.public.study import ModelSettings, Study
from fedrobust.public.threads import serial_blas
from fedrobust.site.blocks import arrange
from fedrobust.site.design import Streamed
from fedrobust.site.fit import fit_site
from fedrobust.tables.rows import Rows

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'RobustKernelRegressor needs scikit-learn 1.6 or later; install it with: pip install "scikit-learn>=1.6"'
    ) from error

_MOST_JOINT = 3  # with more columns than this, "auto" adds a curve for each
_FEATURE_BUDGET = 480  # shared among many additive columns
_FEWEST_FEATURES = 4  # that a curve can have
_SPREADS_PER_RANGE = 10
_FARTHEST = 1e6  # in ranges; a robust loss treats outliers past this alike, and their squares cannot overflow


class RobustKernelRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Robust kernel regression that tunes itself by cross-validation over whole groups.

    `terms` is "auto", "additive", "joint", or a list of column positions and lists of them, as in [0, [1, 2]]. The
    other parameters are the study file's `[model]` keys; what is None is tuned. Outside a column's training range,
    predictions stay at the value that they have at its edge.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        terms: str | Sequence[int | Sequence[int]] = "auto",
        loss: str = "huber",
        kernel: str = "gaussian",
        features: int | None = None,
        length_scale: float | None = None,
        penalty: float | None = None,
        threshold: float | None = None,
        free_trend: bool = True,
    ) -> None:
        self.terms = terms
        self.loss = loss
        self.kernel = kernel
        self.features = features
        self.length_scale = length_scale
        self.penalty = penalty
        self.threshold = threshold
        self.free_trend = free_trend

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with the same label in `groups` may depend on each other, as one person's readings do."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        person = None if groups is None else _numbered(groups, len(y))
        self.low_, self.high_ = X.min(axis=0), X.max(axis=0)
        self.terms_ = _terms(self.terms, self.low_ < self.high_)
        centre, width = _outcome_scale(y.astype(float), robust=self.loss != "squared")
        outcome = y.clip(centre - _FARTHEST * width, centre + _FARTHEST * width, dtype=float)
        unit = self._unit(X)
        study = self._study(unit, Column(range=(centre - width / 2, centre + width / 2)))
        with serial_blas():
            self.basis_ = Basis(study)
            self.coefficients_ = fit_site(
                self.basis_, arrange(study, self.basis_, Rows(unit, outcome, person))
            ).coefficients
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self, "coefficients_")
        unit = self._unit(validate_data(self, X, dtype=np.float64, reset=False))
        with serial_blas():
            return self.basis_.unscale_outcome(Streamed(self.basis_, unit).times(self.coefficients_))

    def _unit(self, X: Floats) -> Floats:
        """A line per input of each term, scaled by its training range."""
        used = [column for term in self.terms_ for column in term]
        low, high = self.low_[used], self.high_[used]
        return np.ascontiguousarray(((X[:, used].clip(low, high) - low) / np.where(low < high, high - low, 1)).T)

    def _study(self, unit: Floats, outcome: Column) -> Study:
        # With "mean", a site's fit is the plain minimiser of its loss.
        given = {key: getattr(self, key) for key in ModelSettings.model_fields if key in self.get_params()}
        settings = ModelSettings.from_dict(given | {"aggregation": "mean"}, type(self).__name__)
        share = _FEATURE_BUDGET // len(self.terms_)
        too_many = share < _FEWEST_FEATURES and not settings.features
        straight = [settings.free_trend and (too_many or np.isin(line, (0, 1)).all()) for line in unit]
        columns = {str(i): Column(range=(0, 1), linear=bool(line)) for i, line in enumerate(straight)}
        names = iter(columns)
        terms = tuple(tuple(next(names) for _ in term) for term in self.terms_)
        # Not validated as a whole, since a study's limit on terms is there to bound a release.
        study = Study.model_construct(outcome="y", terms=terms, columns=columns | {"y": outcome}, model=settings)
        if not settings.features and sum(map(study.curve_features, terms)) > _FEATURE_BUDGET:
            study = study.model_copy(
                update={"model": settings.model_copy(update={"features": max(share, _FEWEST_FEATURES)})}
            )
        if (total := sum(map(study.curve_features, terms))) > max(MAX_FEATURES, len(terms)):
            raise InputError(f"the terms need {total} features, over the limit of {MAX_FEATURES}; use fewer of either")
        return study


def _terms(asked: Any, varies: np.ndarray) -> list[tuple[int, ...]]:
    """Column positions by term, without the constant columns."""
    count = len(varies)
    if isinstance(asked, str) and asked in ("auto", "additive", "joint"):
        joint = asked == "joint" or (asked == "auto" and varies.sum() <= _MOST_JOINT)
        asked = [[*range(count)]] if joint else [*range(count)]
    terms = [term if np.iterable(term) else [term] for term in asked] if np.iterable(asked) else []
    if not terms or not all(isinstance(i, Integral) and 0 <= int(i) < count for term in terms for i in term):
        raise InputError(
            f'terms must be "auto", "additive", "joint" or column positions from 0 to {count - 1}, '
            f"as in [0, [1, 2]], not {asked!r}"
        )
    kept = [tuple(dict.fromkeys(int(i) for i in term if varies[i])) for term in terms]
    if max(map(len, kept)) > MAX_JOINT_INPUTS:
        raise InputError(f'terms: a joint term takes at most {MAX_JOINT_INPUTS} columns; split it, or use "additive"')
    # A basis needs a term, and one of a constant column leaves just the intercept.
    return [term for term in kept if term] or [(int(varies.argmin()),)]


def _numbered(groups: Any, rows: int) -> Ints:
    labels = np.asarray(groups)
    if labels.shape != (rows,):
        raise InputError(f"groups must hold one label for each of the {rows} rows, but its shape is {labels.shape}")
    try:
        distinct, person = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("groups has missing labels, or labels of several types; give every row one") from None
    if (distinct != distinct).any():
        raise InputError("groups has missing labels; give every row one")
    if len(distinct) < 2:
        raise InputError("groups needs 2 labels or more, since tuning leaves groups out; cut a series into stretches")
    return person


def _outcome_scale(outcome: Floats, robust: bool) -> tuple[float, float]:
    """A centre and a width. They stand in for a study's public range, which gross outliers must not stretch."""
    centre = float(np.median(outcome))
    gaps = np.abs(outcome - centre)
    spread = np.median(gaps) if robust else gaps.max()
    if not spread and gaps.any():
        spread = np.median(gaps[gaps > 0])
    return centre, max(_SPREADS_PER_RANGE * float(spread), 1e-9 * abs(centre)) or 1.0
