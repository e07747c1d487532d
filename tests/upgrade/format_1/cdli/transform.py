"""From the tree's shape to CDLI's: flat names with their twins, hierarchy paths, and the split ATF text."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

Document = dict[str, Any]

_FLAGS = (
    *("is_public", "is_atf_public", "are_images_public", "is_school_text", "is_artifact_fake"),
    *(
        "is_provenience_uncertain",
        "is_period_uncertain",
        "is_artifact_type_uncertain",
        "is_archive_uncertain",
    ),
    *("has_fragments", "destroyed", "unlocated", "anepigraphic"),
)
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
    for flag in _FLAGS:
        document[flag] = bool(document[flag])
    document["has_chemical_data"] = document.pop("chemical_data") is not None
    _flatten_names(document)
    _flatten_hierarchies(document)
    if (inscription := document.pop("inscription")) and inscription["atf"]:
        document.update(split_atf(inscription["atf"]))
    if approvals := [event["approved"] for event in document["update_events"] if event["approved"]]:
        document["created"], document["modified"] = min(approvals), max(approvals)
    # Most columns of most artifacts are empty, and the engine would have to read each one.
    return {name: value for name, value in document.items() if value is not None}


def provenience(document: Document) -> Document:
    document["provenience_ar"] = document.pop("ara_name")
    region = document["region"]
    return (
        document
        | _named("provenience", document["provenience"])
        | _named("region", region and region["region"])
    )


def collection(document: Document) -> Document:
    return document | _named("collection", document["collection"])


def period(document: Document) -> Document:
    arabic = document.pop("arabic")
    return document | _named("period", document["period"]) | {"period_ar": arabic and arabic["period"]}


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


def _named(field: str, name: str | None) -> Document:
    return {field: name, f"{field}_ascii": name and fold(name)}


def _cdli_ids(document: Document) -> list[str]:
    numbers = [document["composite_no"], document["seal_no"]]
    numbers += [link["composite_no"] for link in document.pop("composites")]
    numbers += [link["seal_no"] for link in document.pop("seals")]
    # The catalogue also keeps notes such as "needed" in these columns.
    valid = [number for number in numbers if number and _COMPOSITE_OR_SEAL_NUMBER.fullmatch(number)]
    return [f"P{document['id']:06}", *dict.fromkeys(valid)]


def _flatten_names(document: Document) -> None:
    """A row's name becomes a field of the artifact. Its other columns go under `<field>_details`."""
    if details := document["period"]:
        arabic = details.pop("arabic")
        document.update(_named("period", details.pop("period")))
        document.update(period_ar=arabic and arabic["period"], period_details=details)
    for role, region_field in (("provenience", "region"), ("written_in", "written_in_region")):
        if details := document[role]:
            document.update(_named(role, details.pop("provenience")))
            if region := details.pop("region"):
                document.update(_named(region_field, region["region"]))
            document[f"{role}_ar"], document[f"{role}_details"] = details.pop("ara_name"), details
    if archive := document["archive"]:
        document.update(_named("archive", archive["archive"]))
    holders = document["collection"]
    names = [holder.pop("collection") for holder in holders]
    document.update(collection=names, collection_ascii=list(map(fold, names)), collection_details=holders)


def _flatten_hierarchies(document: Document) -> None:
    links = [material["link"] for material in document["material"]]
    document.update(
        material_aspect=[link["aspect"]["material_aspect"] for link in links if link["aspect"]],
        material_color=[link["color"]["material_color"] for link in links if link["color"]],
        genre_comments=[
            genre["link"]["comments"] for genre in document["genre"] if genre["link"]["comments"]
        ],
        language_code=[
            language["inline_code"] for language in document["language"] if language["inline_code"]
        ],
    )
    for field in ("material", "genre", "language"):
        document[field] = [_path(row, field) for row in document[field]]
    if artifact_type := document["artifact_type"]:
        document["artifact_type"] = _path(artifact_type, "artifact_type")


def _path(row: Document, column: str) -> str:
    return " > ".join([step[column] for step in (*row["ancestors"], row)])
