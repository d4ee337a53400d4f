"""The coordinator's folder: its certificate, and the way in to its running services."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from pydantic import BaseModel, ValidationError

from fedrobust.public.errors import InputError
from fedrobust.public.storage import check_private, read_start, write_whole

_VALID_DAYS = 5 * 365


class Services(BaseModel):
    """Where a running `server up` listens."""

    format: Literal[1] = 1
    fleet_address: str
    control_port: int  # on loopback
    control_secret: str


@dataclass(frozen=True)
class ServerFolder:
    path: Path

    @classmethod
    def create(cls, path: Path) -> Self:
        """Opens the folder instead if it has a certificate. Keys are never replaced."""
        folder = cls(path)
        if not folder.certificate_file.exists():
            path.mkdir(0o700, parents=True, exist_ok=True)
            key = ec.generate_private_key(ec.SECP256R1())
            pem = serialization.Encoding.PEM
            secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            write_whole(folder.key_file, secret, private=True)
            write_whole(folder.certificate_file, _certificate(key).public_bytes(pem), private=False)
        return cls.open(path)

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = cls(path)
        if not (folder.certificate_file.exists() and folder.key_file.exists()):
            raise InputError(f"{path} is not a coordinator's folder; make one with `fedrobust server init`")
        check_private(folder.key_file)
        return folder

    @property
    def certificate_file(self) -> Path:
        return self.path / "coordinator.pem"

    @property
    def key_file(self) -> Path:
        return self.path / "coordinator.key"

    @property
    def services_file(self) -> Path:
        return self.path / "services.json"

    def announce(self, services: Services) -> None:
        write_whole(self.services_file, services.model_dump_json().encode(), private=True)

    def services(self) -> Services | None:
        """As last announced. The process may have been killed since."""
        try:
            return Services.model_validate_json(read_start(self.services_file, 4096))
        except (InputError, ValidationError):
            return None


def _certificate(key: ec.EllipticCurvePrivateKey) -> x509.Certificate:
    """Self-signed, and unable to vouch for another. Sites trust exactly this one, at whatever address."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "fedrobust coordinator")])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)  # a site's clock may be behind
    end = start + datetime.timedelta(days=_VALID_DAYS)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
