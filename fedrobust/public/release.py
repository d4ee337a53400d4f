"""The release: all that leaves a site."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Self

from fedrobust.public.errors import InputError
from fedrobust.public.evidence import table_shape, total_names
from fedrobust.public.fixed_point import NUMBER_BYTES
from fedrobust.public.roster import Roster
from fedrobust.public.study import Study

FORMAT = 1
_MAX_HEADER_BYTES = 1024
_VERSION = re.compile(rb"fedrobust release (\d{1,6})\n")
_HEADER = re.compile(
    rb"study (?P<study>[0-9a-f]{64})\nsite (?P<site>.{1,256})\ntable (?P<table_bytes>[1-9]\d{0,11})\n"
    rb"signature (?P<signature>[0-9a-f]{128})\n\n"
)


def value_counts(study: Study) -> tuple[int, int]:
    """How many numbers the table and the totals hold. The totals end in a zero, which shows whether masks cancel."""
    points, functions = table_shape(study)
    return points * functions, len(total_names(study)) + 1


def max_file_bytes(study: Study) -> int:
    return _MAX_HEADER_BYTES + sum(value_counts(study)) * NUMBER_BYTES


@dataclass(frozen=True)
class Release:
    study: str  # its hash
    site: str
    table: bytes = field(repr=False)  # masked fixed point, grid point by grid point
    totals: bytes = field(repr=False)  # masked fixed point
    signature: bytes = field(default=b"", repr=False)

    def to_bytes(self) -> bytes:
        """The release as a file: a header that people can read, then the masked numbers."""
        header = (
            f"fedrobust release {FORMAT}\nstudy {self.study}\nsite {self.site}\n"
            f"table {len(self.table)}\nsignature {self.signature.hex()}\n\n"
        )
        return header.encode() + self.table + self.totals

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        if not (version := _VERSION.match(content)):
            raise InputError("it is not a release; `fedrobust site release` makes one")
        if version[1].decode() != str(FORMAT):
            raise InputError(f"it is in format {int(version[1])}, and this version of fedrobust reads format {FORMAT}")
        if not (header := _HEADER.match(content, version.end())):
            raise InputError("its header is damaged; ask the site to send it again")
        study, site = header["study"].decode(), header["site"].decode(errors="replace")
        split = header.end() + int(header["table_bytes"])
        signature = bytes.fromhex(header["signature"].decode())
        return cls(study, site, content[header.end() : split], content[split:], signature)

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
            raise InputError("it is not of the study's size: it is damaged, or from another version of fedrobust")
        if not roster.keys[self.site].signed(self.statement(), self.signature):
            raise InputError(f"it does not match the signature of {self.site}: it was altered, or made with other keys")
