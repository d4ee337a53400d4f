"""Templates, in which every value stays text."""

import unicodedata
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_JOINERS = "\u200c\u200d"  # invisible, but part of ordinary spelling in Persian and Indic scripts


def printable(text: str) -> str:
    """Control characters, which could steer a terminal, reorder a line or break XML, are spelled out."""
    return "".join(
        char if char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def _as_text(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
