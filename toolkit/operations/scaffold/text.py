"""Write drafted entities as a commented toolkit.toml."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from toolkit.config import Config
from toolkit.config.expansion import escaped
from toolkit.config.urls import without_passwords
from toolkit.operations.scaffold.draft import Draft
from toolkit.terminal import one_line

_WIDTH = 80
_HEADER = """\
# Drafted from the database's foreign keys. Only the columns listed here are
# indexed, so remove whatever should not be searchable. Then run:
#   toolkit init --triggers && toolkit backfill && toolkit poll

# TOOLKIT_DATABASE_URL and TOOLKIT_SEARCH_URL override these. To keep a password
# out of both, add password_env = "VARIABLE" or password_file = "path"."""


def scaffold_text(config: Config, entities: Sequence[Draft]) -> str:
    search = config.search.url or "http://localhost:9200"
    lines = [_HEADER]
    for section, urls in (("database", config.database.url), ("search", search)):
        lines += [f"[{section}]", f"url = {_string(without_passwords(urls))}", ""]
    for entity in entities:
        lines += _section(entity, [])
    return "\n".join(lines).rstrip()


def _section(draft: Draft, above: list[str]) -> Iterator[str]:
    path = [*above, draft.kind, _key(draft.name)]
    yield f"# {_purpose(draft).capitalize()}."
    yield f"[{'.'.join(path)}]"
    yield f"table = {_string(draft.table)}"
    if draft.kind == "entity":
        yield f"index = {_string(draft.name)}"
        if draft.key:
            yield f"key = [{', '.join(map(_string, draft.key))}]"
        yield '# where = "deleted = 0"  # rows that fail this are kept out of the index'
    elif not draft.junction:
        yield f"on = {_pairs(draft.on)}"
    yield from _fields(draft)
    if draft.pluck:
        yield f"pluck = {_string(draft.pluck)}  # a flat list of these"
    if draft.ancestors:
        yield f"ancestors = {_string(draft.ancestors)}  # adds the rows above it, topmost first"
    yield ""
    junction = draft.junction
    if junction:
        yield f"[{'.'.join(path)}.through]"
        yield f"table = {_string(junction.table)}"
        yield f"parent = {_pairs(junction.on)}"
        yield f"child = {_pairs(draft.on)}"
        yield from _fields(junction) if junction.fields else ()
        yield ""
    for relation in draft.relations:
        yield from _section(relation, path)
    if draft.guesses is not None:
        yield from _guesses(draft, path)


def _guesses(entity: Draft, path: list[str]) -> Iterator[str]:
    yield one_line(f"# No foreign key leads to or from {entity.table}, so this has no relations.")
    if entity.guesses:
        yield "# The names of columns suggest those below. Check each, and remove its `#`s to use it."
    else:
        yield '# Add each with its join, as in: on = { author_id = "id" }'
    yield ""
    for guess in entity.guesses or ():
        yield from (line and f"# {line}" for line in _section(guess, path))


def _purpose(draft: Draft) -> str:
    if draft.kind == "entity":
        return "one document for each row"
    if draft.junction:
        return "a list, with an item for each row of the junction"
    return "a list" if draft.kind == "many" else "an object, or null"


def _fields(draft: Draft) -> Iterator[str]:
    names = [_string(name) for name in draft.fields]
    single = f"fields = [{', '.join(names)}]"
    if len(single) <= _WIDTH:
        yield single
    else:
        yield "fields = ["
        line = "   "
        for name in names:
            if len(f"{line} {name},") > _WIDTH:
                yield line
                line = "   "
            line += f" {name},"
        yield from (line, "]")
    types = {name: type_name for name, type_name in draft.types.items() if name in draft.fields}
    if types:
        yield f"types = {_pairs(types)}"
    if draft.left_out:
        comment = one_line(f"Left out: {', '.join(draft.left_out)}.")
        yield from textwrap.wrap(comment, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _pairs(on: dict[str, str]) -> str:
    return "{ " + ", ".join(f"{_key(left)} = {_string(right)}" for left, right in on.items()) + " }"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def _string(text: str) -> str:
    """JSON's escapes are TOML's too, for the characters that a name can hold."""
    return escaped(json.dumps(text, ensure_ascii=not text.isprintable()))
