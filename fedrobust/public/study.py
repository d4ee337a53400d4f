"""The study: the public file that every site approves."""

import hashlib
import json
import math
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fedrobust.public import limits
from fedrobust.public.columns import Column
from fedrobust.public.settings import Settings, suggest

_FEATURES_BY_INPUTS = (1, 24, 100, 256)  # the last is for three or more
_PRIVATE_FEATURES_BY_INPUTS = (1, 12, 36, 64)  # noise hides finer detail
_MAX_PRIVATE_FEATURES = 400  # exact noise is slow to draw, and a release grows with their square
_SETTINGS_WITH_PRIVACY = {"kernel", "features", "length_scale"}


class ModelSettings(Settings):
    loss: Literal["huber", "cauchy", "fair", "correntropy", "squared"] = "huber"
    kernel: Literal["gaussian", "matern", "spline", "thin-plate"] = "gaussian"
    aggregation: Literal["weighted", "mean"] = "weighted"
    weights: Literal["precision", "rows"] = "precision"
    features: int | None = Field(None, ge=4, le=limits.MAX_FEATURES)  # per term
    length_scale: float | None = Field(None, ge=1e-3, le=1e3)  # as a share of each input's range
    penalty: float | None = Field(None, gt=0, le=1e20)
    threshold: float | None = Field(None, gt=0)  # in the outcome's unit
    site_intercepts: bool = False
    site_curves: bool = False  # shows the coordinator each site's own curve
    free_trend: bool = True  # false penalises the intercept and lines too, as plain kernel ridge regression does

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.free_trend and not (self.penalty and self.length_scale and self.kernel in ("gaussian", "matern")):
            raise ValueError("free_trend = false needs a penalty, a length_scale and a gaussian or matern kernel")
        if self.site_intercepts and self.aggregation == "mean":
            raise ValueError('site_intercepts needs aggregation = "weighted"; a mean of curves has them already')
        return self


class Privacy(Settings):
    """Differential privacy for each person."""

    epsilon: float = Field(ge=0.01, le=1000, strict=True)
    delta: float = Field(ge=1e-15, le=0.01, strict=True)
    colluding_sites: int = Field(1, ge=0, le=limits.MAX_SITES)  # that may side with the coordinator
    counted_rows: int = Field(100, ge=1, le=10**6)  # of each person, in the count of rows; the fit uses all


def _as_term(term: Any) -> Any:
    names = [term] if isinstance(term, str) else term
    if not (isinstance(names, list | tuple) and names and all(isinstance(name, str) for name in names)):
        raise ValueError('a term is a column\'s name, or a list of names such as ["Age", "Temp"]')
    return names


def _as_instant(value: Any) -> Any:
    """A number stays one; a date becomes seconds since 1970, on the clock that data files are read by."""
    if isinstance(value, str | date):
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return value


Term = tuple[str, ...]
Instant = Annotated[float, BeforeValidator(_as_instant)]


class Study(Settings):
    format: Literal[1] = 1
    title: str = ""
    outcome: str
    terms: tuple[Annotated[Term, BeforeValidator(_as_term)], ...]
    person: str | None = None
    time: str | None = None
    period: tuple[Instant, Instant] | None = None
    independent_rows: bool = False
    revision: int = Field(1, ge=1)
    columns: dict[str, Column]
    model: ModelSettings = ModelSettings()
    privacy: Privacy | None = None
    sites: dict[str, str] = Field(default_factory=dict, max_length=limits.MAX_SITES)

    @property
    def inputs(self) -> tuple[str, ...]:
        """Every input, in the order of the terms."""
        return tuple(name for term in self.terms for name in term)

    @property
    def shares_clock(self) -> bool:
        """Whether blocks are stretches of time, the same ones at every site."""
        return self.person is None and not self.independent_rows

    @property
    def loss(self) -> str:
        """The loss in force. A robust one needs residuals, and so a look at the data that privacy does not allow."""
        return "squared" if self.privacy else self.model.loss

    @cached_property
    def hash(self) -> str:
        """Names the study. Comments, layout and defaults spelled out do not change it."""
        content = self.to_dict() | {"format": self.format}
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.hash)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def replace(self, **changes: Any) -> "Study":
        """A validated copy with some top-level keys changed."""
        return Study.from_dict(self.to_dict() | changes)

    def curve_features(self, term: Term) -> int:
        """How many features the smooth inputs of a term get."""
        count = sum(self.columns[name].smooth for name in term)
        if count and self.model.features:
            return max(self.model.features, 3 * count + 1)
        return (_PRIVATE_FEATURES_BY_INPUTS if self.privacy else _FEATURES_BY_INPUTS)[min(count, 3)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_outcome()
        self._check_terms()
        self._check_dependence()
        self._check_privacy()
        self._check_size()
        return self

    def _check_outcome(self) -> None:
        column = self.columns.get(self.outcome)
        if column is None:
            fix = f'add "{self.outcome}" = {{ range = [low, high] }} under [columns]'
            raise ValueError(f"outcome: {fix}, or {suggest(self.outcome, [*self.columns])}")
        if self.outcome in (self.person, self.time):
            raise ValueError(f"outcome: {self.outcome!r} is also the person or the time; name another column")
        if column.levels:
            raise ValueError(f"columns.{self.outcome}: this is regression for a continuous outcome; give it a range")
        if column.source or column.cyclic:
            raise ValueError(f"columns.{self.outcome}: the outcome cannot be a lag or cyclic; remove those keys")

    def _check_terms(self) -> None:
        if not 1 <= len(self.terms) <= limits.MAX_TERMS:
            raise ValueError(f"terms: list 1 to {limits.MAX_TERMS} terms")
        if max(map(len, self.terms)) > limits.MAX_JOINT_INPUTS:
            raise ValueError(f"terms: a joint term takes at most {limits.MAX_JOINT_INPUTS} inputs; split it")
        for name in self.inputs:
            if name not in self.columns:
                raise ValueError(f"terms: {name!r} is not under [columns]; add it, or {suggest(name, [*self.columns])}")
            if name == self.outcome:
                raise ValueError(f'terms: {name!r} is the outcome; for its past, add a column with from = "{name}"')
            if name == self.person:
                raise ValueError(f"terms: {name!r} identifies people and cannot be an input; remove it")
            if self.inputs.count(name) > 1:
                raise ValueError(f"terms: {name!r} is used twice; keep one (a joint term holds its inputs' own curves)")
            if name in ("term", "fit", "lower", "upper"):
                raise ValueError(f"terms: the results have a column {name!r} of their own; rename this input")
            self._check_lag(name, self.columns[name])
        for term in self.terms if self.model.kernel == "thin-plate" else ():
            if len(term) > 1 and any(self.columns[name].cyclic for name in term):
                raise ValueError("model.kernel: a thin-plate surface cannot have a cyclic input; choose another kernel")
        if not self.model.free_trend and not all(self.columns[name].smooth for name in self.inputs):
            raise ValueError("model.free_trend: linear and categorical inputs are all trend; remove this key")

    def _check_lag(self, name: str, column: Column) -> None:
        if column.source is None:
            return
        if self.time is None:
            raise ValueError(f'columns.{name}: a lag is taken by time; add time = "<column>" at the top')
        if column.source in self.columns and self.columns[column.source].source:
            raise ValueError(f"columns.{name}.from: {column.source!r} is itself a lag; use its source and a longer lag")

    def _check_dependence(self) -> None:
        if not (self.person or self.time or self.independent_rows):
            raise ValueError(
                'say how rows depend on each other: add person = "<column>", time = "<column>" or both; '
                "if each row is a different person, add independent_rows = true"
            )
        if self.person and self.independent_rows:
            raise ValueError("independent_rows: one person's rows are not independent; remove it, or remove person")
        if self.period and not (self.shares_clock and self.period[0] < self.period[1]):
            raise ValueError("period: write [first, last], and only in a study with time and no person")

    def _check_privacy(self) -> None:
        if not self.privacy:
            return
        if self.shares_clock:
            raise ValueError(
                'privacy: the guarantee is for each person, so add person = "<column>"; '
                "or, if each row is a different person, independent_rows = true"
            )
        if not self.person and (lags := [name for name in self.inputs if self.columns[name].source]):
            raise ValueError(
                f"privacy: the lag {lags[0]!r} would copy one person's value into another's row; "
                'add person = "<column>"'
            )
        asked = self.model.model_dump(exclude_defaults=True)
        if "loss" in self.model.model_fields_set:  # even the default loss is not the one that would be used
            asked["loss"] = self.model.loss
        for key, value in asked.items():
            if key not in _SETTINGS_WITH_PRIVACY and value not in ("squared", "rows"):
                raise ValueError(
                    f"model.{key}: remove it; with [privacy], sites fit nothing themselves, and the coordinator "
                    "tunes one least-squares fit to the noisy sum"
                )

    def _check_size(self) -> None:
        if self.model.site_curves and len(self.sites) > limits.MAX_SITE_CURVES:
            raise ValueError(f"model.site_curves is for at most {limits.MAX_SITE_CURVES} sites; remove it")

        def size(term: Term) -> int:
            plain = [self.columns[name] for name in term if not self.columns[name].smooth]
            return self.curve_features(term) * math.prod(len(column.levels or ()) or 2 for column in plain)

        most = _MAX_PRIVATE_FEATURES if self.privacy else limits.MAX_FEATURES
        if (total := sum(map(size, self.terms))) > most:
            raise ValueError(
                f"terms: these need {total} features, over the limit of {most}; "
                "lower model.features, or use fewer terms or levels"
            )


def term_name(term: Term) -> str:
    return ":".join(term)
