"""The release: all that leaves a site."""

import hashlib
import json
from dataclasses import dataclass, field

from fedrobust.public.errors import InputError
from fedrobust.public.evidence import table_shape, total_names
from fedrobust.public.fixed_point import NUMBER_BYTES
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study

FORMAT = 1


def value_counts(study: Study) -> tuple[int, int]:
    """How many numbers the table and the totals hold. The totals end in a zero, which shows whether masks cancel."""
    points, functions = table_shape(study)
    return points * functions, len(total_names(study)) + 1


@dataclass(frozen=True)
class Release:
    study: str  # its hash
    site: str
    table: bytes = field(repr=False)  # masked fixed point, grid point by grid point
    totals: bytes = field(repr=False)  # masked fixed point
    signature: bytes = field(default=b"", repr=False)

    def statement(self) -> bytes:
        """What the signature covers."""
        digests = [hashlib.sha256(part).hexdigest() for part in (self.table, self.totals)]
        return json.dumps(["fedrobust release", FORMAT, self.study, self.site, *digests]).encode()

    def check(self, roster: Roster) -> None:
        """Raises unless a site on the roster made exactly this release for this study."""
        if self.study != roster.study.hash:
            raise InputError("it answers another study, or another revision or roster of this one")
        if self.site not in roster.keys:
            raise InputError(f"it is from {self.site[:80]!r}, which is not on the roster")
        if [len(self.table), len(self.totals)] != [count * NUMBER_BYTES for count in value_counts(roster.study)]:
            raise InputError("its table is not of the study's shape; use the same version of fedrobust everywhere")
        if not roster.keys[self.site].signed(self.statement(), self.signature):
            raise InputError(f"it does not match the signature of {self.site}: it was altered, or made with other keys")
