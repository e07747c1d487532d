"""Give each entity an index of its own, and add a definition's new fields to one that exists."""

from collections.abc import Iterator
from typing import Any

from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ConfigError
from toolkit.operations.setup.trial import try_documents
from toolkit.operations.standing.needs import find_need
from toolkit.operations.standing.succession import definition_record
from toolkit.outbox.verification import await_fill, raise_doubt, read_record
from toolkit.search.client import SearchRefusal
from toolkit.search.drift import unmapped_fields
from toolkit.search.indexes import IndexState
from toolkit.sync.ownership import Claim, Ownership


class IndexSetup:
    def __init__(
        self, deployment: Deployment, session: Session, *, adopts: bool, tries_documents: bool
    ) -> None:
        self._deployment = deployment
        self._tries_documents = tries_documents
        self._indexes = deployment.indexes
        self._session = session
        self._ownership = Ownership(deployment, session)
        self._adopts = adopts
        self._warnings: list[str] = []
        self._to_backfill: list[str] = []

    def check(self, entity: Entity) -> None:
        """Refuse what would go wrong later. It changes nothing that lasts."""
        entity.index_body(is_for_creation=True)
        live = self._indexes.find(entity.index)
        if live and not self._adopts:
            self._ownership.refuse_foreign(live)
        is_by_hand = live is not None and not live.has_config_mapping
        # The derived mapping fits the tree's own documents by construction.
        could_misfit = entity.declared.mapping or entity.declared.transform or is_by_hand
        if not (could_misfit and self._tries_documents):
            return
        trial = try_documents(self._deployment, self._session, entity, live)
        if trial.misfits and not is_by_hand:
            raise ConfigError("\n".join(trial.misfits))
        # The way out of someone else's mapping is a rebuild, which needs `init` to have run.
        self._warnings += [f"{misfit} Or run `toolkit rebuild`." for misfit in trial.misfits] + trial.oddities

    def apply(self, entity: Entity) -> Iterator[str]:
        live = self._indexes.find(entity.index)
        if live is None:
            yield self._create(entity)
        else:
            yield from self._claim(entity, live)
            yield from self._indexes.make_writable(live)
            yield from self._map_new_fields(entity, self._indexes.require(entity.index))
        need = find_need(self._indexes, entity, self._indexes.require(entity.index))
        if need and need.command == "rebuild":
            self._warnings.append(f"{entity.name} needs a rebuild. {need.reason}")
        elif need or read_record(self._session, entity.name).needs_fill:
            self._to_backfill.append(entity.index)

    def warnings(self) -> Iterator[str]:
        yield from self._warnings
        if self._to_backfill:
            yield f"Next, run `toolkit backfill` to fill {', '.join(self._to_backfill)}."

    def _body(self, entity: Entity) -> dict[str, Any]:
        return self._indexes.own_body(entity.index_body(is_for_creation=True))

    def _create(self, entity: Entity) -> str:
        name, body = self._indexes.next_generation(entity.index), self._body(entity)
        await_fill(self._session, entity.name)
        self._indexes.create(
            name,
            body | {"aliases": {entity.index: {}} | body.get("aliases", {})},
            owner=self._ownership.as_owner,
            tables=entity.tables,
            **definition_record(entity),
        )
        return f"Created the index {name} behind the alias {entity.index}."

    def _claim(self, entity: Entity, live: IndexState) -> Iterator[str]:
        """The earlier generations and an unfinished rebuild's go with the live index, which is claimed last."""
        if self._ownership.is_ours(live):
            self._ownership.require(live)
            return
        self._indexes.refresh(live.name)
        if live.definition and self._indexes.count(live.name):
            reason = "This database has only just come to own the index."
            raise_doubt(self._session, entity.name, reason, is_urgent=True)
        else:
            await_fill(self._session, entity.name)
        others = [name for name in self._indexes.generations(entity.index) if name != live.name]
        for state in [*map(self._indexes.require, others), live]:
            claim = self._ownership.claim_on(state)
            may_take = claim is Claim.NOBODYS or (claim is Claim.FOREIGN and self._adopts)
            if may_take and (state is live or "toolkit" in state.meta):
                self._complete_definition(entity, state)
                self._ownership.take(state)
                verb = "Claimed" if claim is Claim.NOBODYS else "Adopted"
                yield f"{verb} the index {state.name} for the database {self._ownership.identity.database}."

    def _complete_definition(self, entity: Entity, state: IndexState) -> None:
        """Format 1 recorded no outline, and its hash left out the modules that the user's Python imports."""
        first_hash = entity.definition.hash_without_imports
        if state.outline is None and state.definition == first_hash:
            self._indexes.record(state.name, **definition_record(entity))
        elif state.outline is None and state.mapped_for == first_hash:
            self._indexes.record(state.name, mapped_for=entity.definition.hash)

    def _map_new_fields(self, entity: Entity, live: IndexState) -> Iterator[str]:
        # An index that someone else made keeps the mapping that they gave it.
        if not live.has_config_mapping:
            return
        added = unmapped_fields(self._body(entity)["mappings"], self._indexes.mapping(live.name))
        need = find_need(self._indexes, entity, live)
        if need and need.command == "backfill" and live.definition == entity.definition.hash:
            await_fill(self._session, entity.name)
        elif need and need.command == "backfill":
            tables = sorted({*live.tables, *entity.tables})
            self._indexes.record(live.name, mapped_for=entity.definition.hash, tables=tables)
        # A vector cannot be added to an index that was made without the settings for it.
        if not added or added.keys() & entity.declared.vector.keys():
            return
        try:
            self._indexes.add_fields(live.name, added)
        except SearchRefusal as refusal:
            self._warnings.append(
                f"Cannot add the new fields to {live.name}: {refusal.reason}. Run `toolkit rebuild`."
            )
            return
        yield f"Mapped the new fields of {live.name}, in {', '.join(added)}."
