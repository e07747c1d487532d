"""Find the tables whose changes the user's program did not signal."""

from collections import Counter
from collections.abc import Collection

from toolkit.documents.model.ids import chunked
from toolkit.harness.checker.differences import Difference, differences
from toolkit.harness.checker.expected import Expected, expect
from toolkit.harness.checker.history import Coverage
from toolkit.harness.world.gate import Gate
from toolkit.harness.world.world import World

_IDS_PER_ROW = 500


class Blame:
    def __init__(self, world: World, gate: Gate) -> None:
        self._world = world
        self._gate = gate
        self._before = self._expected()
        self._statements = Counter[str]()
        self.changed_documents: set[str] = set()
        """The tables that have been seen to."""
        self.unsignalled: dict[str, dict[str, str]] = {}
        """By table and operation, the first harm done."""

    def check_writes(self, *, is_last: bool = False) -> None:
        """Those committed since the last check. What they left wrong is mended, so that it is blamed only once."""
        world, writes = self._world, self._gate.committed_writes()
        if not (writes or is_last):
            return
        world.wait_for_drain()
        now = self._expected()
        wrong = [
            difference
            for entity, expected in now.items()
            for difference in differences(entity, expected.documents, world.engine.documents(entity))
        ]
        if self._gate.committed_writes() != writes:
            # Another of the program's connections has committed meanwhile, so the two sides are of different moments.
            return
        self._gate.forget(writes)
        written = {table for table, _ in writes.values()}
        self._statements.update(table for table, _ in writes.values())
        for entity, expected in now.items():
            for change in differences(entity, expected.documents, self._before[entity].documents):
                self.changed_documents |= self._causes(change, now, written)
        for difference in wrong:
            for table in self._causes(difference, now, written):
                operations = sorted({operation for each, operation in writes.values() if each == table})
                self._note(table, " or ".join(operations) or "change", difference)
        self._mend(wrong)
        self._before = now

    def coverage(self) -> Coverage:
        world = self._world
        read = {table for entity in world.config.direct.entity for table in world.workload.tables_of(entity)}
        tables = sorted(read | self.changed_documents | self.unsignalled.keys())
        untested = [table for table in tables if table not in self.changed_documents]
        return Coverage(
            "Tables",
            ["Table", "Statements", "Result"],
            [[table, f"{self._statements[table]:,}", self._result(table)] for table in tables],
            [f"the writer changed no document through {', '.join(untested)}"] if untested else [],
        )

    def _result(self, table: str) -> str:
        if table in self.unsignalled:
            return f"not signalled: {'; '.join(self.unsignalled[table].values())}"
        return "signalled" if table in self.changed_documents else "not tested"

    def _note(self, table: str, operation: str, difference: Difference) -> None:
        harms = self.unsignalled.setdefault(table, {})
        if operation not in harms:
            harms[operation] = f"after its {operation}, {difference}"
            self._world.history.differences.append(difference)
            self._world.history.record("figure", f"no signal for {table}: {operation}")

    def _causes(self, difference: Difference, now: dict[str, Expected], written: set[str]) -> set[str]:
        """The tables that were written and whose rows in this document differ, or else the nearest to that."""
        before = self._before[difference.entity].rows.get(difference.id, {})
        after = now[difference.entity].rows.get(difference.id, {})
        if before and after:
            differing = {table for table in {*before, *after} if before.get(table) != after.get(table)}
        else:
            # The whole document came or went, or a builder made it.
            differing = {self._world.config.direct.entity[difference.entity].table}
        return differing & written or written or differing

    def _mend(self, wrong: Collection[Difference]) -> None:
        for entity in {difference.entity for difference in wrong}:
            ids = [difference.id for difference in wrong if difference.entity == entity]
            for some in chunked(ids, _IDS_PER_ROW):
                self._world.outbox.add(entity, some)
        self._world.wait_for_drain()

    def _expected(self) -> dict[str, Expected]:
        config = self._world.config.declared
        return {entity: expect(config, entity, self._world.connection) for entity in config.entity}
