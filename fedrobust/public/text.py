"""Keeping users' text as text."""

import unicodedata

_JOINERS = "\u200c\u200d"  # invisible, but part of ordinary spelling in Persian and Indic scripts


def printable(text: str) -> str:
    """Control characters, which could steer a terminal, reorder a line or break XML, are spelled out."""
    return "".join(
        char if char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )
