"""Reading a TOML file of settings into a validated, frozen object."""

import difflib
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from fedrobust.public.errors import InputError
from fedrobust.public.limits import MAX_SETTINGS_BYTES
from fedrobust.public.storage import read_start

_PLAIN_WORDS = {
    "missing": "is missing; add it, and if it belongs at the top, put it above the first [table]",
    "string_type": "write text in quotes; a key that belongs at the top goes above the first [table]",
    "tuple_type": 'write a list, as in ["a", "b"]',
    "model_type": "write a table, as in { key = value }; a key that belongs at the top goes above the first [table]",
}


class Settings(BaseModel):
    """A table of settings that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, Mapping) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}; {suggest(str(key), known)}")
        return given

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any], source: str = "") -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problems = dict.fromkeys(_describe(problem) for problem in error.errors()[:5])
            raise InputError(f"{source or cls.__name__.lower()}: " + "\n  ".join(problems)) from None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        content = read_start(Path(path), MAX_SETTINGS_BYTES + 1)
        if len(content) > MAX_SETTINGS_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_SETTINGS_BYTES >> 20} MiB; is it the right file?")
        try:
            settings = tomllib.loads(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; if it is the right file, save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}") from None
        except RecursionError:
            raise InputError(f"{path} nests lists or tables too deeply") from None
        return cls.from_dict(settings, str(path))


def suggest(word: str, known: list[str]) -> str:
    """The fix for a word that is not among the known ones."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f"did you mean {by_lower_case[close[0]]!r}?" if close else f"choose from {', '.join(known)}"


def _describe(problem: ErrorDetails) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    message = _PLAIN_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing" and len(problem["loc"]) > 1:
        message = "is missing; add it"
    return f"{key}: {message}" if key else message
