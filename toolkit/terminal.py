"""Stored text on its way to a terminal."""

import re
from collections.abc import Callable

# Control characters other than newline and tab, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _as_python(character: str) -> str:
    return character.encode("unicode_escape").decode()


def plain(text: object, escape: Callable[[str], str] = _as_python) -> str:
    """The same text, with anything that a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: escape(match[0]), str(text))


def one_line(text: object) -> str:
    return plain(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
