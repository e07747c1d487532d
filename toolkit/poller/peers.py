"""What a poller makes of the others. They may differ from it, as during a rolling deployment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolkit.outbox.heartbeat import PollerReport


@dataclass(frozen=True)
class Peers:
    reports: Sequence[PollerReport] = ()

    def serve(self, entity_type: str) -> bool:
        return any(entity_type.lower() in peer.served for peer in self.reports)

    def outrank(self, own: PollerReport) -> bool:
        """The audit and the sweeps cover only what the leader can work on, so it should be one that lacks nothing."""
        return any(peer.served > own.served and not peer.is_bounded for peer in self.reports)

    def write_elsewhere(self, own: PollerReport) -> dict[str, str]:
        """For each entity that one of them writes to another index, that index. Each then gets only some changes."""
        return {
            name: index
            for peer in self.reports
            for name, index in peer.indexes.items()
            if own.indexes.get(name, index) != index
        }
