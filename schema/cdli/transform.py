"""What the config cannot declare: the ASCII twins of names, hierarchy paths, `cdli_id` and the split ATF text."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

Document = dict[str, Any]

_NAMES = ("period", "provenience", "region", "written_in", "written_in_region", "archive")
_TEXT_KINDS = ("transliteration", "translation", "transcription", "structure", "comments")
# Letters that Unicode does not decompose into an ASCII letter and a mark.
_UNDECOMPOSED = str.maketrans(
    dict(zip("ıłŁøØđĐħĦŋŊ–—‘’ʾʿʼ", "ilLoOdDhHnN--'''''", strict=True))
    | {"ß": "ss", "æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"}
)
_RENDERING = re.compile(r"#tr(?:\.([\w-]+))?:\s*(.*)")
_DIRECTIVES = ("&", ">>", "<<", "||", "#atf", "#lem:", "#link:", "#version:")
_COMPOSITE_OR_SEAL_NUMBER = re.compile(r"[QS]\d+")


def artifact(document: Document) -> Document:
    document["cdli_id"] = _cdli_ids(document)
    _with_twins(document, *_NAMES)
    document["collection_ascii"] = list(map(fold, document["collection"]))
    for field in ("material", "genre", "language"):
        document[field] = [_path(row, field) for row in document[field]]
    if document["artifact_type"]:
        document["artifact_type"] = _path(document["artifact_type"], "artifact_type")
    texts = split_atf(document.pop("atf") or "")
    document |= texts | {"text_kinds": [kind for kind in _TEXT_KINDS if kind in texts]}
    # Most columns of most artifacts are empty, and the engine would have to read each one.
    return {name: value for name, value in document.items() if value is not None}


def provenience(document: Document) -> Document:
    return _with_twins(document, "provenience", "region")


def collection(document: Document) -> Document:
    return _with_twins(document, "collection")


def period(document: Document) -> Document:
    return _with_twins(document, "period")


@lru_cache(maxsize=8192)
def fold(name: str) -> str:
    """Latin letters without their marks. Other scripts are left out."""
    return unicodedata.normalize("NFKD", name.translate(_UNDECOMPOSED)).encode("ascii", "ignore").decode()


def split_atf(atf: str) -> dict[str, str]:
    """Each kind of line that the text has, without line numbers and markers."""
    kinds: dict[str, list[str]] = {}
    for line in atf.splitlines():
        if not (line := line.strip()) or line.startswith(_DIRECTIVES):
            continue
        if line[0] in "@$":
            kind, text = "structure", line[1:]
        elif line[0] != "#":
            label = line.split(maxsplit=1)[0]
            kind, text = "transliteration", line[len(label) :] if label[-1] == "." else line
        elif rendering := _RENDERING.match(line):
            kind, text = "transcription" if rendering[1] == "ts" else "translation", rendering[2]
        else:
            kind, text = "comments", line[1:]
        if text:
            kinds.setdefault(kind, []).append(text.lstrip())
    return {kind: "\n".join(lines) for kind, lines in kinds.items()}


def _with_twins(document: Document, *fields: str) -> Document:
    for field in fields:
        document[f"{field}_ascii"] = document[field] and fold(document[field])
    return document


def _cdli_ids(document: Document) -> list[str]:
    numbers = [
        document["composite_no"],
        document["seal_no"],
        *document.pop("composites"),
        *document.pop("seals"),
    ]
    # The catalogue also keeps notes such as "needed" in these columns.
    valid = [number for number in numbers if number and _COMPOSITE_OR_SEAL_NUMBER.fullmatch(number)]
    return [f"P{document['id']:06}", *dict.fromkeys(valid)]


def _path(row: Document, column: str) -> str:
    return " > ".join([step[column] for step in (*row["ancestors"], row)])
