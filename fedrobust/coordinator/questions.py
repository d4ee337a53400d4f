"""Questions put in the study's own words and units, as linear functions of the coefficients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedrobust.coordinator import tails
from fedrobust.coordinator.estimate import Estimate
from fedrobust.public.arrays import Floats
from fedrobust.public.axes import CELLS
from fedrobust.public.basis import Basis
from fedrobust.public.columns import Column
from fedrobust.public.errors import InputError
from fedrobust.public.points import latin_hypercube
from fedrobust.public.settings import suggest
from fedrobust.public.study import Study
from fedrobust.public.terms import TermBasis

Point = Mapping[str, float | str]


@dataclass(frozen=True)
class Interval:
    estimate: float
    lower: float  # 95%
    upper: float
    p_value: float  # of "it is zero"


def find_term(basis: Basis, name: str) -> int:
    names = [term.name for term in basis.terms]
    if name not in names:
        raise InputError(f"the model has no term {name!r}; {suggest(name, names)}")
    return names.index(name)


def contrast(basis: Basis, estimate: Estimate, at: Point, against: Point) -> Interval:
    """An input of a joint term that only one side names is held at that value on both."""
    _check_points(at, against)
    function = _features(basis, {**against, **at}) - _features(basis, {**at, **against})
    if not function.any():
        raise InputError("the two sides of a contrast must differ in an input, as in Temp=39 against Temp=37")
    return _interval(estimate, function, basis.outcome_width)


def slope(basis: Basis, estimate: Estimate, along: str, at: Point) -> Interval:
    _check_points(at)
    column = _column(basis, along)
    if column.levels:
        raise InputError(f"{along} has levels, not a slope; ask for a contrast")
    if along not in at:
        raise InputError(f"say where the slope is wanted, as in {along}={column.ends[0]:g}")
    low, high = column.ends
    centre, step = low + (high - low) * _scaled(along, column, at[along]), (high - low) / CELLS
    left, right = max(centre - step, low), min(centre + step, high)
    function = _features(basis, {**at, along: right}) - _features(basis, {**at, along: left})
    return _interval(estimate, function, basis.outcome_width / (right - left))


def coefficients_of(
    basis: Basis, study: Study, function: Callable[[Mapping[str, Any]], Any], term: TermBasis | None
) -> Floats:
    """The coefficients that come closest to a function of all inputs, or of one term's."""
    unit = basis.snap_to_levels(latin_hypercube(max(16 * basis.size, 2048), len(study.inputs)))
    values: dict[str, Any] = {}
    for name, column, line in zip(study.inputs, basis.columns, basis.unscale(unit), strict=True):
        if term is None or name in term.inputs:
            values[name] = np.array(column.levels)[line.round().astype(int)] if column.levels else line
    outcome = np.broadcast_to(np.asarray(function(values), dtype=float), unit.shape[1:])
    if not np.isfinite(outcome).all():
        raise InputError("the function to test must be a finite number over the whole of each input's range")
    features = basis(unit)
    return np.linalg.solve(features @ features.T, features @ basis.scale_outcome(outcome))


def _interval(estimate: Estimate, function: Floats, unit: float) -> Interval:
    value, error = estimate.values(function)
    middle, reach = float(value[0]), float(estimate.reach(error)[0])
    p_value = tails.student_tail(middle / error[0], estimate.degrees(float(error[0])))
    return Interval(unit * middle, unit * (middle - reach), unit * (middle + reach), p_value)


def _check_points(*points: Point) -> None:
    if not all(isinstance(point, Mapping) for point in points):
        raise InputError('give the inputs by name, as in {"Temp": 39}')


def _column(basis: Basis, name: str) -> Column:
    columns = {name: column for term in basis.terms for name, column in zip(term.inputs, term.columns, strict=True)}
    if name not in columns:
        raise InputError(f"the model has no input {name!r}; {suggest(name, [*columns])}")
    return columns[name]


def _features(basis: Basis, point: Point) -> Floats:
    """The features of the terms that `point` touches, and zero for the others."""
    scaled = {name: _scaled(name, _column(basis, name), value) for name, value in point.items()}
    features = np.zeros((basis.size, 1))
    for term in basis.terms:
        missing = [name for name in term.inputs if name not in scaled]
        if not missing:
            features[term.features] = term(np.array([[scaled[name]] for name in term.inputs]))
        elif len(missing) < len(term.inputs):
            raise InputError(f"{term.name} is a joint term; also give a value for {' and '.join(missing)}")
    return features


def _scaled(name: str, column: Column, value: float | str) -> float:
    low, high = column.ends
    if column.levels:
        levels = [level.strip().casefold() for level in column.levels]
        if (spelled := str(value).strip().casefold()) not in levels:
            raise InputError(f"{name} has no level {value!r}; {suggest(str(value), [*column.levels])}")
        return levels.index(spelled) / high
    try:
        number = float(value)
    except ValueError:
        raise InputError(f"{name} is a number, and {value!r} is not one") from None
    if not low <= number <= high:
        raise InputError(f"{name} = {value} is outside the study's range, {low:g} to {high:g}")
    return (number - low) / (high - low)
