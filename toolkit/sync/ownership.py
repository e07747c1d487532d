"""An index has one owner: the database whose documents it holds. No other writes to it, swaps it or deletes it."""

import logging
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from toolkit.database.server import Identity, identify
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import BrokenEntity, Outage, ToolkitError
from toolkit.outbox.rebuilds import Rebuild, find_rebuild
from toolkit.search.indexes import IndexState, is_generation

log = logging.getLogger(__name__)

_ADDRESSES_KEPT = 20


class NotOurs(BrokenEntity):
    """The index belongs to another database."""


class Claim(Enum):
    OURS = auto()
    MOVED = auto()
    """Ours, though another server now answers at the address: a failover or a restore."""
    NOBODYS = auto()
    FOREIGN = auto()


def judge_claim(owner: dict[str, Any] | None, identity: Identity) -> Claim:
    if owner is None:
        return Claim.NOBODYS
    if owner["database"] != identity.database:
        return Claim.FOREIGN
    if owner["server"] == identity.server:
        return Claim.OURS
    return Claim.MOVED if identity.address in owner["addresses"] else Claim.FOREIGN


class Ownership:
    """As of the moment when it is made."""

    def __init__(self, deployment: Deployment, session: Session) -> None:
        self._deployment = deployment
        self._session = session
        self.identity = identify(session)

    @property
    def as_owner(self) -> dict[str, Any]:
        database, server, address = self.identity
        return {"database": database, "server": server, "addresses": [address]}

    def claim_on(self, state: IndexState) -> Claim:
        return judge_claim(state.owner, self.identity)

    def is_ours(self, state: IndexState) -> bool:
        return self.claim_on(state) in (Claim.OURS, Claim.MOVED)

    def refuse_foreign(self, state: IndexState) -> None:
        if state.owner and self.claim_on(state) is Claim.FOREIGN:
            raise NotOurs(
                f"The index {state.name} belongs to the database {state.owner['database']} at "
                f"{state.owner['addresses'][-1]}, and this is {self.identity.database} at {self.identity.address}. "
                "Give this database an index of its own. If it has replaced that one, run `toolkit init --adopt`."
            )

    def require(self, state: IndexState) -> None:
        """Call before changing the index. It keeps the record of the owner up to date."""
        self.refuse_foreign(state)
        if state.owner:
            self._note_address(state, state.owner)
        elif state.is_made_by_toolkit:
            # Some database has been writing to it, and nothing says which.
            raise Outage(f"The index {state.name} has no owner yet. Run `toolkit init` to claim it.")
        else:
            self.take(state)

    def take(self, state: IndexState) -> None:
        self._deployment.indexes.record(
            state.name, owner=self.as_owner, is_adopted=not state.is_made_by_toolkit
        )

    def trusted_rebuild(self, entity_type: str, read_name: str, live: IndexState | None) -> Rebuild | None:
        """The recorded rebuild, unless its row came in a dump and names some other database's index."""
        rebuild = find_rebuild(self._session, entity_type)
        if rebuild is None:
            return None
        name = rebuild.index_name
        if not (is_generation(read_name, name) or (live and name in (live.name, live.previous))):
            return None
        target = self._deployment.indexes.find(name)
        return rebuild if target is None or self.is_ours(target) else None

    def _note_address(self, state: IndexState, owner: dict[str, Any]) -> None:
        address, noted = self.identity.address, self._deployment.noted_addresses
        if self.claim_on(state) is Claim.MOVED:
            log.warning("Another server answers at %s. It now owns %s.", address, state.name)
            # The other addresses may still lead to the server that was replaced.
            updated = self.as_owner
        elif address not in owner["addresses"] and state.history not in noted:
            noted.add(state.history)
            updated = owner | {"addresses": [*owner["addresses"], address][-_ADDRESSES_KEPT:]}
        else:
            return
        # The index is ours whether or not this can be written down.
        with suppress(ToolkitError):
            self._deployment.indexes.record(state.name, owner=updated)
