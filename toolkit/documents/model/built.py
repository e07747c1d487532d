"""The result of building a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from toolkit.documents.model.ids import Id


class Passage(NamedTuple):
    """The text behind one of a document's vectors."""

    vector: str
    text: str
    digest: str | None
    """A hash of the model and the text. None for empty text, which has no vector."""


@dataclass
class Built:
    sources: dict[Id, bytes | None] = field(default_factory=dict)
    """Each document as JSON, or None where the index must not have one."""
    failed: dict[Id, str] = field(default_factory=dict)
    stored_ids: dict[Id, Id] = field(default_factory=dict)
    """For a text id asked for in another spelling, the one that its document goes under."""
    postponed: list[Id] = field(default_factory=list)
    """They would have made the batch too large or too slow. At least one id is never among them."""

    passages: dict[Id, list[Passage]] = field(default_factory=dict)
    """For an entity with vectors, which are no part of `sources` until they have been attached."""

    def without_postponed(self, ids: Sequence[Id]) -> list[Id]:
        postponed = set(self.postponed)
        return [each for each in ids if each not in postponed] if postponed else list(ids)
