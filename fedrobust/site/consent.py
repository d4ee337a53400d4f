"""When a site may repeat an analysis under another roster.

Two sums whose rosters differ by a site give away that site's table, and it may never see the second study. So its
peers guard it: they release for the second only once it has signed. It signs either a withdrawal, which means that
the first sum will never exist, or its consent to being shown by the two.
"""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fedrobust.public.errors import InputError
from fedrobust.public.roster import PublicKeys, Roster
from fedrobust.public.storage import read_start
from fedrobust.public.study import Study
from fedrobust.site.keys import SiteKeys

_MAX_FILE_BYTES = 4096


class Consent(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    format: Literal[1] = 1
    key: str  # the signer's line in a roster
    first_study: str  # its hash
    next_roster: str | None  # its digest; none in a withdrawal, which allows any
    signature: str = ""

    @classmethod
    def sign(cls, keys: SiteKeys, first: Study, next_roster: Roster | None) -> Self:
        digest = next_roster.digest if next_roster else None
        draft = cls(key=keys.public.text, first_study=first.hash, next_roster=digest)
        return draft.model_copy(update={"signature": keys.sign(draft._statement()).hex()})

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_start(path, _MAX_FILE_BYTES)
        try:
            consent = cls.model_validate_json(content)
            if PublicKeys.parse(consent.key).signed(consent._statement(), bytes.fromhex(consent.signature)):
                return consent
        except (ValidationError, ValueError):
            raise InputError(f"{path} is not a withdrawal or consent of this version, or is damaged") from None
        raise InputError(f"{path} does not match its signature; it was altered")

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    def _statement(self) -> bytes:
        return json.dumps(["fedrobust consent", self.format, self.key, self.first_study, self.next_roster]).encode()


def same_analysis(first: Study, second: Study) -> bool:
    """Deliberately wide: a new title, range, setting or further term leaves the sums close enough to subtract."""
    inputs = [{name.casefold() for name in study.inputs} for study in (first, second)]
    return first.outcome.casefold() == second.outcome.casefold() and bool(inputs[0] & inputs[1])


def changed_sites(first: Study, second: Study) -> dict[str, str]:
    """By key, the name of each site that is on only one roster, with what happened to it."""
    before, after = ({key: name for name, key in study.sites.items()} for study in (first, second))
    dropped = {key: f"{name} (dropped)" for key, name in before.items() if key not in after}
    return dropped | {key: f"{name} (added)" for key, name in after.items() if key not in before}


def lacking_consent(released: Study, roster: Roster, consents: Collection[Consent]) -> list[str]:
    """The sites that must yet sign before a site that released for one study may release for the roster's."""
    if not same_analysis(released, roster.study):
        return []
    allowed = (None, roster.digest)
    signed = {given.key for given in consents if given.first_study == released.hash and given.next_roster in allowed}
    return sorted(name for key, name in changed_sites(released, roster.study).items() if key not in signed)
