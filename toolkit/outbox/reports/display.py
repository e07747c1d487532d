"""An outbox row in a report."""

from typing import Any

import msgspec

from toolkit.documents.model.values import decode_json, encode_json
from toolkit.outbox.rows import OutboxRow

_SHOWN = 80


def row_as_json(row: OutboxRow) -> dict[str, Any]:
    return row._asdict() | {
        "entity_ids": _parsed(row.entity_ids),
        "metadata": _parsed(row.metadata or "null"),
    }


def describe_row(row: dict[str, Any]) -> str:
    """What a row_as_json signals: its event, and its ids or else its metadata."""
    subject = encode_json(row["entity_ids"] or row["metadata"] or []).decode()
    return f"{row['event_type']} {subject[:_SHOWN]}{'...' if len(subject) > _SHOWN else ''}"


def _parsed(column: str) -> Any:
    """Left as text if it is not JSON, which may be why its row was parked."""
    try:
        return decode_json(column)
    except msgspec.DecodeError, RecursionError:
        return column
