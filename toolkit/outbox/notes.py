"""The text in a row's `error` column."""

import re
from collections.abc import Mapping

from toolkit.documents.model.ids import Id

BROKEN_GROUP = "Broken group: "

"""It begins the note of a row that was left `processing` on purpose."""
MAX_NOTE_BYTES = 65_000

# Rows with many failed ids have each reason cut short, and should still join their like.
_CAUSE_LENGTH = 80
_FAILED_ID = re.compile(r"id .*?: ")
_PARTICULARS = re.compile(r"""(?<!\w)'[^']*('|$)|"[^"]*("|$)|\b\d[\d,]*\b|(?<=is not a list of ids: ).*""")
_ENGINE_ERROR = re.compile(
    r"(?P<type>[a-z_]+_exception): (\[\d+:\d+\] )?(?P<field>failed to parse field \[[\w.]+\] of type \[\w+\])?"
)
_OWN_WORDS = re.compile(r"(cannot be built: )?[^:\n]*")


def failure_note(failed: Mapping[Id, str]) -> str:
    """A line for each id. With many ids the reasons are cut short, so that every id fits."""
    room = min(1500, max(40, MAX_NOTE_BYTES // len(failed) - 40))
    return "\n".join(f"id {document_id}: {reason[:room]}" for document_id, reason in failed.items())


def cause_of(reason: str) -> str:
    """The reason without what belongs to one document: its id, and quoted values and numbers."""
    return _PARTICULARS.sub("_", _without_id(reason))[:_CAUSE_LENGTH]


def bare_cause(reason: str) -> str:
    """For those who may not see documents. An engine or the user's Python can repeat any value in its message."""
    reason = _without_id(reason)
    from_engine = _ENGINE_ERROR.match(reason)
    if from_engine:
        return ": ".join(filter(None, from_engine.group("type", "field")))
    own_words = _OWN_WORDS.match(reason)
    assert own_words, "the pattern matches any text"
    return _PARTICULARS.sub("_", own_words[0])[:300].rstrip(".")


def _without_id(reason: str) -> str:
    failed_id = _FAILED_ID.match(reason)
    return reason[failed_id.end() :] if failed_id else reason
