"""What an index needs before it holds the config's documents: nothing, a backfill or a rebuild."""

from typing import Literal, NamedTuple

import msgspec

from toolkit.documents.definition import Outline
from toolkit.documents.entity import Entity
from toolkit.search import drift
from toolkit.search.indexes import Indexes, IndexState

_NAMED = 10


class Need(NamedTuple):
    command: Literal["backfill", "rebuild"]
    reason: str
    """Whole sentences, ending in what to run."""


def find_need(indexes: Indexes, entity: Entity, live: IndexState) -> Need | None:
    conflicts, unmapped = mapping_differences(indexes, entity, live)
    if not live.has_config_mapping:
        # Whoever made the index by hand may have meant its mapping.
        conflicts, unmapped = [], []
    if entity.definition.hash in live.replaces:
        reason = f"{live.name} was filled from a later definition than this config's."
        return Need("rebuild", f"{reason} Deploy that config here, or run `toolkit rebuild`.")
    is_edited = live.definition not in (None, entity.definition.hash)
    loss = _more_than_additions(entity, live, adds_fields=bool(unmapped)) if is_edited else None
    if loss:
        return Need("rebuild", f"Since {live.name} was filled, {loss}. Run `toolkit rebuild`.")
    if conflicts:
        reason = f"The mapping of {live.name} is not the config's: {listed(conflicts + unmapped)}."
        return Need("rebuild", f"{reason} Run `toolkit rebuild`.")
    if unmapped:
        return Need(
            "backfill", f"In {live.name}, {listed(unmapped)}. Run `toolkit init`, then `toolkit backfill`."
        )
    if is_edited:
        return Need(
            "backfill", f"The config has been extended since {live.name} was filled. Run `toolkit backfill`."
        )
    return None


def mapping_differences(indexes: Indexes, entity: Entity, live: IndexState) -> tuple[list[str], list[str]]:
    """Those that only a new index can end, and those that `init` can."""
    body, present = indexes.own_body(entity.index_body()), indexes.mapping(live.name)
    conflicts = list(drift.conflicts(body["mappings"], present))
    if "settings" in body:
        conflicts += drift.analysis_conflicts(body["settings"], indexes.settings(live.name))
    return conflicts, [f"{path} is not mapped" for path in drift.unmapped_paths(body["mappings"], present)]


def listed(differences: list[str]) -> str:
    more = f"; and {len(differences) - _NAMED} more" if len(differences) > _NAMED else ""
    return "; ".join(differences[:_NAMED]) + more


def _more_than_additions(entity: Entity, live: IndexState, *, adds_fields: bool) -> str | None:
    if live.mapped_for == entity.definition.hash:
        return None
    if live.outline is None:
        return "the entity's definition has changed"
    held, wanted = msgspec.convert(live.outline, Outline), entity.definition.outline
    loss = held.lost_by(wanted)
    if loss:
        return f"the config {loss}"
    # New fields often come with the Python that fills them.
    if held.code != wanted.code and not adds_fields:
        return "the entity's Python has changed"
    return None
