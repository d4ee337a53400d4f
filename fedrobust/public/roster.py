"""Who takes part in a study, and their public keys."""

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519

from fedrobust.public.errors import InputError
from fedrobust.public.evidence import check_deployable
from fedrobust.public.study import Study

MIN_SITES = 3  # with two, each could subtract its own release from the result
MAX_NEIGHBOURS = 16
NODE_CURVE = ec.SECP256R1()
_PREFIX = "fedrobust1:"
_KEY_BYTES = 32 + 32 + 33
_CHECK_BYTES = 5
_NAME = re.compile(r"[^\W_](?:[\w.-]| (?=\S)){0,63}")


def check_site_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} cannot be a site's name; start with a letter or digit, "
            "and use up to 64 letters, digits, single spaces, dots, hyphens and underscores"
        )
    return name


@dataclass(frozen=True)
class PublicKeys:
    """One site's line in a roster."""

    masking: bytes  # X25519: agrees on masks with a neighbour
    signing: bytes  # Ed25519: signs releases and consents
    node: bytes  # a compressed P-256 point: lets the SuperNode in

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            raw = base64.urlsafe_b64decode(text.removeprefix(_PREFIX))
            keys = cls(raw[:32], raw[32:64], raw[64:_KEY_BYTES])
            if keys.text == text and keys.node_pem:
                return keys
        except ValueError:
            pass
        raise InputError("this is not a site's key, or is damaged; paste the line that `fedrobust site init` printed")

    @cached_property
    def text(self) -> str:
        raw = self.masking + self.signing + self.node
        return _PREFIX + base64.urlsafe_b64encode(raw + hashlib.sha256(raw).digest()[:_CHECK_BYTES]).decode()

    @property
    def fingerprint(self) -> str:
        """Short enough to read out on the telephone."""
        return hashlib.sha256(self.text.encode()).digest()[:16].hex(" ", 2)

    @property
    def masking_key(self) -> x25519.X25519PublicKey:
        return x25519.X25519PublicKey.from_public_bytes(self.masking)

    @cached_property
    def node_pem(self) -> bytes:
        """The node's key in the form by which Flower knows a node."""
        key = ec.EllipticCurvePublicKey.from_encoded_point(NODE_CURVE, self.node)
        return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)

    def signed(self, statement: bytes, signature: bytes) -> bool:
        try:
            ed25519.Ed25519PublicKey.from_public_bytes(self.signing).verify(signature, statement)
        except InvalidSignature:
            return False
        return True


class Roster:
    """A study's sites, on a ring in the order of their names."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.names = tuple(sorted(study.sites))
        self.keys = {name: _parse_line(name, study.sites[name]) for name in self.names}
        self._place = {name: place for place, name in enumerate(self.names)}
        owners: dict[bytes, str] = {}
        for name, keys in self.keys.items():
            for key in (keys.masking, keys.signing, keys.node):
                if owners.setdefault(key, name) != name:
                    raise InputError(f"sites: {owners[key]} and {name} have the same key; each site makes its own")

    @classmethod
    def for_deployment(cls, study: Study) -> Self:
        """The roster of a study that separate sites may answer."""
        if len(study.sites) < MIN_SITES:
            raise InputError(
                f"sites: the study lists {len(study.sites)}, and masks need at least {MIN_SITES}; "
                "under [sites], add the line that `fedrobust site init` printed at each"
            )
        check_deployable(study)
        return cls(study)

    @property
    def digest(self) -> str:
        """Names the set of sites by their keys, whatever the study calls them."""
        return hashlib.sha256(" ".join(sorted(self.study.sites.values())).encode()).hexdigest()

    def neighbours(self, name: str) -> list[str]:
        """The sites that share a mask with this one."""
        reach = MAX_NEIGHBOURS // 2
        near = {self.names[(self._place[name] + step) % len(self.names)] for step in range(-reach, reach + 1)}
        return sorted(near - {name})


def _parse_line(name: str, text: str) -> PublicKeys:
    check_site_name(name)
    try:
        return PublicKeys.parse(text)
    except InputError as error:
        raise InputError(f"sites.{name}: {error}") from None
