"""A host and a port."""

import re
from typing import NamedTuple, Self

from fedrobust.public.errors import InputError

_ADDRESS = re.compile(r"(?:https://)?(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+)):(?P<port>\d{1,5})/?", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _ADDRESS.fullmatch(text)) or int(match["port"]) >= 2**16:
            raise InputError(f"{text!r} is not an address; write HOST:PORT, as in coordinator.example.org:9092")
        return cls(match["v6"] or match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
