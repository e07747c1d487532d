"""What became of each document of a push: done, failed, or to be built again."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from toolkit.documents.model.built import Built
from toolkit.documents.model.ids import Id, chunked
from toolkit.search.verdicts import Pushed

# Following a version this high would leave the counter no room; the engine stops at 2^63.
_HIGHEST_VERSION_TO_FOLLOW = 2**62


@dataclass(frozen=True)
class Request:
    """Some ids to make equal to the database."""

    ids: Sequence[Id]
    attempt: int = 0
    above: int = 0
    """Its version must be higher than this."""
    raised_for: frozenset[Id] = frozenset()
    """Documents whose stored version this request has already been raised above."""


@dataclass
class Outcome:
    """What became of some of the ids that were asked for."""

    done: list[Id] = field(default_factory=list)
    failed: dict[Id, str] = field(default_factory=dict)
    deleted: int = 0
    """How many of `done` have no document."""


def conclude(
    request: Request, built: Built, pushed: Pushed, revived: Container[Id]
) -> tuple[Outcome, list[Request]]:
    """The outcome, and the requests that must follow. `revived` were written though they have since been deleted.

    A stored version at or above ours is normally a later build, but a wrong clock or a restored backup leaves one
    too. So a conflict is built again once, above that version; whatever beats that was built since.
    """
    failed = built.failed | pushed.rejected
    in_doubt: dict[Id, int] = {}
    for document_id, stored_version in pushed.conflicts.items():
        if stored_version > _HIGHEST_VERSION_TO_FOLLOW:
            failed[document_id] = (
                f"another writer stored it under version {stored_version}; rebuild the index"
            )
        elif document_id not in request.raised_for:
            in_doubt[document_id] = stored_version

    outcome = Outcome()
    unsent: list[Id] = []
    to_build_again: list[Id] = []
    for asked in request.ids:
        stored_id = built.stored_ids.get(asked, asked)
        reason = failed.get(stored_id) or failed.get(asked)
        if asked in pushed.unsent or stored_id in pushed.unsent:
            unsent.append(asked)
        elif reason:
            outcome.failed[asked] = reason
        elif asked in in_doubt or stored_id in in_doubt or stored_id in revived:
            to_build_again.append(asked)
        else:
            outcome.done.append(asked)
            if built.sources[stored_id] is None:
                outcome.deleted += 1

    following = []
    if unsent:
        following.append(replace(request, ids=unsent))
    if to_build_again:
        above = max(in_doubt.values(), default=0)
        following.append(
            Request(to_build_again, request.attempt + 1, above, request.raised_for.union(in_doubt))
        )
    return outcome, following


def start_over(request: Request) -> list[Request]:
    """For a batch that proves nothing. It comes back in halves, in case its size is why it took so long."""
    half = math.ceil(len(request.ids) / 2)
    return [Request(ids, request.attempt + 1) for ids in chunked(request.ids, half)]
