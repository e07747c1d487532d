"""Read a condition or a field, and check that its result cannot change unnoticed."""

import re
import unicodedata
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from toolkit.database.dialect import Grammar
from toolkit.database.tables import Column, Table
from toolkit.documents.model.expression import CLOCK_CALL, Clock, Expression
from toolkit.documents.model.joins import readable_column
from toolkit.documents.model.moments import moments_at
from toolkit.errors import BrokenEntity

_CLOCK_NAME = "reindex_now"
_HINTS = {
    **dict.fromkeys(
        ("group_concat", "string_agg", "array_agg"), "For a list of values, use a `many` with pluck."
    ),
    "select": "To read another table, use a relation, with `require` if it should decide whether the row is kept.",
    **dict.fromkeys(
        ("curdate", "current_date", "sysdate", "unix_timestamp"),
        "For the present moment, compare a date column with NOW().",
    ),
}
_QUOTED_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""")
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NATIONAL_STRING)


def parse_condition(text: str, table: Table) -> Expression:
    return _parse(text, table, is_field=False)


def parse_field(text: str, table: Table) -> Expression:
    return _parse(text, table, is_field=True)


def _parse(text: str, table: Table, *, is_field: bool) -> Expression:
    grammar = table.dialect.grammar
    try:
        _refuse_odd_characters(text)
        marked = _with_clock_marked(text, grammar)
        _refuse_untrackable(sqlglot.tokenize(marked, read=grammar.name), grammar, is_field=is_field)
        parsed = sqlglot.parse_one(marked, read=grammar.name, into=exp.Condition)
    except sqlglot.errors.SqlglotError, RecursionError:
        raise BrokenEntity(f"{text!r} is not an SQL {'expression' if is_field else 'condition'}.") from None
    mentions = list(parsed.find_all(exp.Column))
    clocks = [mention for mention in mentions if mention.name == _CLOCK_NAME]
    if clocks and is_field:
        raise BrokenEntity(
            "NOW() is allowed only in `where` and `when`. Index the column, and compare it when you search."
        )
    parts = _parts(marked, mentions, table)
    moments = tuple(moment for clock in clocks for moment in moments_at(clock, table))
    return Expression(f"({text})", parts, moments, _is_aggregate(parsed, mentions))


def _with_clock_marked(text: str, grammar: Grammar) -> str:
    """Each call for the time becomes a column with a name of ours."""
    for token in reversed(sqlglot.tokenize(text, read=grammar.name)):
        call = CLOCK_CALL.match(text, token.start) if token.token_type not in _QUOTED else None
        if call:
            text = text[: call.start()] + _CLOCK_NAME + text[call.end() :]
    return text


def _parts(text: str, mentions: list[exp.Column], table: Table) -> tuple[str | Column | Clock, ...]:
    spans = {}
    for mention in mentions:
        if (
            isinstance(mention.this, exp.Star)
            or mention.db
            or mention.table not in ("", table.name, table.alias[1:-1])
        ):
            raise BrokenEntity(
                f"it may read only the columns of {table.name}, not {mention.sql(table.dialect.grammar.name)}."
            )
        spans[mention.parts[0].meta["start"], mention.this.meta["end"] + 1] = mention.name
    parts: list[str | Column | Clock] = ["("]
    position = 0
    for (start, end), name in sorted(spans.items()):
        parts.append(text[position:start])
        parts.append(Clock.NOW if name == _CLOCK_NAME else readable_column(table, *table.spell((name,))))
        position = end
    return (*parts, f"{text[position:]})")


def _is_aggregate(parsed: exp.Expr, mentions: list[exp.Column]) -> bool:
    if not parsed.find(exp.AggFunc):
        return False
    for mention in mentions:
        if not mention.find_ancestor(exp.AggFunc):
            raise BrokenEntity(
                f"{mention.name} stands beside an aggregate. Put it inside one, such as MAX({mention.name})."
            )
    return True


def _refuse_odd_characters(where: str) -> None:
    """A no-break space or a curly quote comes with pasted text, and the server takes it for part of a name."""
    for character in _QUOTED_TEXT.sub("", where):
        if not character.isascii() and unicodedata.category(character)[0] not in "LMN":
            name = unicodedata.name(character, "unnamed").lower()
            raise BrokenEntity(
                f"it holds the character {character!r} ({name}). Type it again in plain ASCII."
            )


def _refuse_untrackable(tokens: list[Token], grammar: Grammar, *, is_field: bool) -> None:
    if any(token.comments for token in tokens):
        raise BrokenEntity("it may not hold an SQL comment. Use a TOML comment beside it.")
    refused = [
        token.text
        for token in tokens
        if token.token_type not in _QUOTED and grammar.outside_the_row.fullmatch(token.text.lower())
    ]
    refused += [
        repr(token.text)
        for token in tokens
        if token.token_type is TokenType.STRING
        and token.text.strip().lower() in grammar.strings_outside_the_row
    ]
    for place, (token, following) in enumerate(pairwise(tokens)):
        is_name = token.token_type is TokenType.IDENTIFIER or re.match(r"[\w$]", token.text)
        if not (is_name and following.token_type is TokenType.L_PAREN):
            continue
        name = token.text.lower()
        if name in grammar.aggregates and not is_field:
            raise BrokenEntity(
                f"{token.text} cannot be in a condition. For rows that must or must not exist, use `require`."
            )
        # After a database's name, even `lower` is a stored function.
        is_qualified = place > 0 and tokens[place - 1].token_type is TokenType.DOT
        if is_qualified or not (name in grammar.aggregates or grammar.before_a_bracket.fullmatch(name)):
            refused.append(token.text)
    if refused:
        hint = _HINTS.get(
            refused[0].lower(), "Index the column and filter when you search, or use a `transform`."
        )
        raise BrokenEntity(
            f"{refused[0]} is not allowed, because its result could change with no write to this row. {hint}"
        )
