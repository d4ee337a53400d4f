"""Rows in the form that the fit takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fedrobust.public.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Rows:
    """Usable rows: every value is finite and inside its range, in the study's units."""

    inputs: Floats  # one line per `study.inputs`, one column per row; a level is its position in `levels`
    outcome: Floats
    person: Ints | None = None  # numbered from 0 in the sorted order of the ids, perhaps with gaps
    time: Floats | None = None  # in the column's own units, or seconds since 1970
    left_out: Counter[str] = field(default_factory=Counter)  # rows by cause; for the site's eyes
    clipped: int = 0  # outcomes moved to the edge of their range

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def people(self) -> int:
        """Distinct people, or rows where the study names no person."""
        return len(self) if self.person is None else int(np.count_nonzero(np.bincount(self.person)))

    def select(self, which: Flags | Ints, cause: str = "") -> "Rows":
        """Some of the rows. With a cause, the others count as left out; without, the counts start afresh."""
        outcome = self.outcome[which]
        return Rows(
            self.inputs.compress(which, axis=1) if which.dtype == bool else self.inputs.take(which, axis=1),
            outcome,
            None if self.person is None else self.person[which],
            None if self.time is None else self.time[which],
            self.left_out + Counter({cause: len(self) - len(outcome)}) if cause else Counter(),
            self.clipped if cause else 0,
        )


def pool(parts: Sequence[Rows]) -> Rows:
    """All rows as one site's. People of different parts stay different people."""
    person, first = [], 0
    for part in parts:
        if part.person is not None:
            person.append(part.person + first)
            first += int(part.person.max(initial=-1)) + 1
    time = [part.time for part in parts if part.time is not None]
    return Rows(
        np.hstack([part.inputs for part in parts]),
        np.concatenate([part.outcome for part in parts]),
        np.concatenate(person) if person else None,
        np.concatenate(time) if time else None,
        sum((part.left_out for part in parts), Counter()),
        sum(part.clipped for part in parts),
    )
