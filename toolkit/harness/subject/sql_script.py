"""A file of SQL as the statements that the command-line client would send."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

_COMMENT = rb"--(?=\s|\Z)[^\r\n]*|\#[^\r\n]*|/\*(?!M?!).*?\*/|/\*M?!999999\\-.*?\*/"
_QUOTED = rb"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|`[^`]*+`"""
_BETWEEN_STATEMENTS = re.compile(rb"(?:\s+|%b)*+" % _COMMENT, re.DOTALL)
_DELIMITER = re.compile(rb"DELIMITER[ \t]+(\S+)", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    offset: int
    sql: bytes


def with_unix_line_ends(text: bytes) -> bytes:
    """The server ends a comment only at LF. Where the first line ends in LF, a CR may be data and stays."""
    return re.sub(rb"\r\n?", b"\n", text) if re.match(rb"[^\r\n]*+\r", text) else text


def split(text: bytes) -> Iterator[Statement]:
    """At each delimiter that is outside quotes and comments."""
    position, delimiter = 0, b";"
    while (start := _end_of(_BETWEEN_STATEMENTS, text, position)) < len(text):
        change = _DELIMITER.match(text, start)
        if change:
            position, delimiter = change.end(), change[1]
            continue
        end = _end_of(_statement_pattern(delimiter), text, start)
        if end > start:
            yield Statement(start, text[start:end])
        position = end + len(delimiter)


@cache
def _statement_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"(?:(?!%b)(?:%b|%b|.))*+" % (re.escape(delimiter), _QUOTED, _COMMENT), re.DOTALL)


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
