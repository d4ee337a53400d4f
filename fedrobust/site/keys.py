"""A site's private keys, all derived from one secret."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedrobust.public.roster import NODE_CURVE, PublicKeys

SECRET_BYTES = 32


@dataclass(frozen=True)
class SiteKeys:
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(SECRET_BYTES))

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self.secret,)  # the cached key objects cannot be pickled

    @cached_property
    def public(self) -> PublicKeys:
        point = self.node.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint
        )
        masking, signing = (key.public_key().public_bytes_raw() for key in (self._masking, self._signing))
        return PublicKeys(masking, signing, point)

    @property
    def node(self) -> ec.EllipticCurvePrivateKey:
        number = int.from_bytes(_derive(self.secret, "node", length=48))  # the spare bytes hide the remainder's bias
        return ec.derive_private_key(number % (NODE_CURVE.group_order - 1) + 1, NODE_CURVE)

    def sign(self, statement: bytes) -> bytes:
        return self._signing.sign(statement)

    def mask_key(self, neighbour: PublicKeys, study_hash: str) -> bytes:
        """The same at both ends of a pair, and of use for one study only."""
        return _derive(self._masking.exchange(neighbour.masking_key), f"mask {study_hash}")

    def seed(self, study_hash: str) -> bytes:
        """The secret seed of this site's random numbers in a study."""
        return _derive(self.secret, f"seed {study_hash}")

    @cached_property
    def _masking(self) -> x25519.X25519PrivateKey:
        return x25519.X25519PrivateKey.from_private_bytes(_derive(self.secret, "masking"))

    @cached_property
    def _signing(self) -> ed25519.Ed25519PrivateKey:
        return ed25519.Ed25519PrivateKey.from_private_bytes(_derive(self.secret, "signing"))


def _derive(secret: bytes, purpose: str, length: int = 32) -> bytes:
    return HKDF(hashes.SHA256(), length, salt=None, info=f"fedrobust 1 {purpose}".encode()).derive(secret)
