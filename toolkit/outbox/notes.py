"""The text in a row's `error` column."""

from collections.abc import Mapping

from toolkit.documents.model.ids import Id

BROKEN_GROUP = "Broken group: "

"""It begins the note of a row that was left `processing` on purpose."""
MAX_NOTE_BYTES = 65_000


def failure_note(failed: Mapping[Id, str]) -> str:
    """A line for each id. With many ids the reasons are cut short, so that every id fits."""
    room = min(1500, max(40, MAX_NOTE_BYTES // len(failed) - 40))
    return "\n".join(f"id {document_id}: {reason[:room]}" for document_id, reason in failed.items())
