"""A site's folder: its keys, rules, ledger and log."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fedrobust.public.errors import InputError
from fedrobust.public.roster import Roster, check_site_name
from fedrobust.public.storage import check_private, read_start, write_whole
from fedrobust.public.study import Study
from fedrobust.site.keys import SECRET_BYTES, SiteKeys
from fedrobust.site.ledger import Ledger, now
from fedrobust.site.policy import Policy

FORMAT = 1
_KEYS = "keys.json"
_MAX_KEYS_BYTES = 4096


@dataclass(frozen=True)
class SiteFolder:
    path: Path
    name: str
    keys: SiteKeys

    @classmethod
    def create(cls, path: Path, name: str) -> Self:
        """Opens the folder instead if it is this site's already. Keys are never replaced."""
        check_site_name(name)
        if not (path / _KEYS).exists():
            path.mkdir(0o700, parents=True, exist_ok=True)
            folder = cls(path, name, SiteKeys.generate())
            folder.ledger.create()
            if not folder.policy_file.exists():
                write_whole(folder.policy_file, default_policy().encode(), private=False)
            content = {"format": FORMAT, "name": name, "secret": folder.keys.secret.hex()}
            write_whole(path / _KEYS, json.dumps(content).encode(), private=True)  # last: it marks a finished folder
            folder.log("created", fingerprint=folder.keys.public.fingerprint)
        folder = cls.open(path)
        if folder.name != name:
            raise InputError(f"{path} belongs to the site {folder.name}; choose another folder")
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        file = path / _KEYS
        if not file.exists():
            raise InputError(f"{path} is not a site's folder; make one with `fedrobust site init`")
        check_private(file)
        content = read_start(file, _MAX_KEYS_BYTES)
        try:
            match json.loads(content):
                case {"format": version, "name": str(name), "secret": str(secret)} if version == FORMAT:
                    if len(keys := bytes.fromhex(secret)) == SECRET_BYTES:
                        return cls(path, check_site_name(name), SiteKeys(keys))
        except (ValueError, RecursionError):
            pass
        raise InputError(f"{file} is damaged, or from another version of fedrobust")

    @property
    def roster_line(self) -> str:
        return f'"{self.name}" = "{self.keys.public.text}"'

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.path / "ledger.sqlite")

    @property
    def policy_file(self) -> Path:
        return self.path / "policy.toml"

    @property
    def policy(self) -> Policy:
        """Read afresh, so that an edit applies at once."""
        policy = Policy.load(self.policy_file)
        if not policy.model_fields_set:  # a failed save leaves such a file, and the defaults may be looser
            raise InputError(
                f"{self.policy_file} sets no rule; restore this site's rules, or for the defaults write one of them, "
                f"such as min_people = {policy.min_people}"
            )
        return policy

    @property
    def reading_file(self) -> Path:
        return self.path / "reading.toml"

    @property
    def certificate_file(self) -> Path:
        return self.path / "coordinator.pem"

    @property
    def contact_file(self) -> Path:
        """Touched whenever `site run` hears from the coordinator."""
        return self.path / "last-contact"

    def roster(self, study: Study) -> Roster:
        """The roster of a study that lists this site."""
        roster = Roster.for_deployment(study)
        if roster.keys.get(self.name) != self.keys.public:
            problem = "has another key for" if self.name in roster.keys else "does not list"
            raise InputError(f"the study {problem} {self.name}; under [sites] it needs the line\n{self.roster_line}")
        return roster

    def log(self, event: str, **facts: str | int) -> None:
        """Appends a line, and has it on disk before anything is sent."""
        line = json.dumps({"format": FORMAT, "time": now(), "event": event} | facts) + "\n"
        descriptor = os.open(self.path / "log.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "ab") as file:
            file.write(line.encode())
            file.flush()
            os.fsync(descriptor)


def default_policy() -> str:
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in Policy().model_dump(exclude_none=True).items())
    return "# This site's own rules. No study can change them.\n" + lines
