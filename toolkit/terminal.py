"""Stored text on its way to a terminal."""

import os
import re
import textwrap
from collections.abc import Callable
from typing import TextIO

# Control characters other than newline and tab, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _as_python(character: str) -> str:
    return character.encode("unicode_escape").decode()


def plain(text: object, escape: Callable[[str], str] = _as_python) -> str:
    """The same text, with anything that a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: escape(match[0]), str(text))


def one_line(text: object) -> str:
    return plain(text).replace("\n", "\\n")


def shortened(text: str, length: int) -> str:
    """It ends after a whole word, if it has several."""
    return text if len(text) <= length else f"{text[:length].rsplit(' ', 1)[0]} ..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fitted(text: str, stream: TextIO) -> str:
    """A terminal would break a long line in the middle of a word. For a pipe it stays whole, so that grep finds it."""
    if not stream.isatty():
        return text
    width = terminal_width(stream)
    return "\n".join(part for line in text.split("\n") for part in _wrapped(line, width))


def terminal_width(stream: TextIO) -> int:
    return os.get_terminal_size(stream.fileno()).columns or 80


def _wrapped(line: str, width: int) -> list[str]:
    if len(line) <= width:
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.wrap(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
