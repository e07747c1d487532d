"""Check that a `where` depends on its own row alone, so that every change to its result leaves a signal."""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from toolkit.errors import BrokenEntity

# A list of what is allowed, because any other name could be a stored function that reads tables.
_BEFORE_A_BRACKET = re.compile(
    r"and|or|xor|not|in|between|like|regexp|rlike|case|when|then|else|div|mod|binary|char|decimal|is"
    r"|if|ifnull|isnull|nullif|coalesce|greatest|least|cast|convert|abs|ceil|ceiling|floor|round|sign|truncate"
    r"|length|char_length|character_length|octet_length|lower|upper|lcase|ucase|trim|ltrim|rtrim|left|right"
    r"|substr|substring|substring_index|concat|concat_ws|replace|locate|instr|find_in_set|field|strcmp|hex"
    r"|ascii|bit_count|regexp_(like|instr|substr|replace)|date|time|year|month|day|quarter|weekday|dayofweek"
    r"|hour|minute|second|extract|datediff|timestampdiff|date_add|date_sub|date_format"
    r"|json_(array|array_append|array_insert|contains|contains_path|depth|extract|insert|keys|length|merge_patch"
    r"|merge_preserve|object|overlaps|quote|remove|replace|search|set|type|unquote|valid|value"
    r"|compact|equals|exists|normalize|query|schema_valid|storage_size)"
)
_OUTSIDE_THE_ROW = re.compile(
    r"select|table|(current|utc)_(date|time|timestamp|user|role)|localtime(stamp)?|sysdate|@+|\?|;"
)
_QUOTED_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""")
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NATIONAL_STRING)


class Mention(NamedTuple):
    start: int
    end: int
    name: str


def column_mentions(where: str, table: str) -> list[Mention]:
    """In the order of the text."""
    try:
        _refuse_odd_characters(where)
        _refuse_untrackable(sqlglot.tokenize(where, read="mysql"))
        parsed = sqlglot.parse_one(where, read="mysql", into=exp.Condition)
    except sqlglot.errors.SqlglotError:
        raise BrokenEntity(f"{where!r} is not an SQL condition.") from None
    columns = list(parsed.find_all(exp.Column))
    for column in columns:
        if column.db or column.table not in ("", table):
            raise BrokenEntity(f"it may read only the columns of {table}, not {column.sql('mysql')}.")
    return sorted(
        {
            Mention(column.parts[0].meta["start"], column.this.meta["end"] + 1, column.name)
            for column in columns
        }
    )


def _refuse_odd_characters(where: str) -> None:
    """A no-break space or a curly quote comes with pasted text, and the server takes it for part of a name."""
    for character in _QUOTED_TEXT.sub("", where):
        if not character.isascii() and unicodedata.category(character)[0] not in "LMN":
            name = unicodedata.name(character, "unnamed").lower()
            raise BrokenEntity(
                f"it holds the character {character!r} ({name}). Type it again in plain ASCII."
            )


def _refuse_untrackable(tokens: list[Token]) -> None:
    if any(token.comments for token in tokens):
        raise BrokenEntity("it may not hold an SQL comment. Use a TOML comment beside it.")
    refused = [
        token
        for token in tokens
        if token.token_type not in _QUOTED and _OUTSIDE_THE_ROW.fullmatch(token.text.lower())
    ]
    for place, (token, following) in enumerate(pairwise(tokens)):
        is_name = token.token_type is TokenType.IDENTIFIER or re.match(r"[\w$]", token.text)
        if is_name and following.token_type is TokenType.L_PAREN:
            # After a database's name, even `lower` is a stored function.
            is_qualified = place > 0 and tokens[place - 1].token_type is TokenType.DOT
            if is_qualified or not _BEFORE_A_BRACKET.fullmatch(token.text.lower()):
                refused.append(token)
    if refused:
        raise BrokenEntity(
            f"{refused[0].text} is not allowed, because its result could change with no write to this row. "
            "Index the column and filter when you search."
        )
