"""The writes that a scenario asks for."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from itertools import cycle, islice
from random import Random
from typing import Any

from toolkit.harness.checker.history import History, Inconclusive
from toolkit.harness.checker.shape import kept_rows
from toolkit.harness.workload.probes import Probe
from toolkit.harness.workload.routes import Grower, Placed
from toolkit.harness.workload.rows import Key, Rows
from toolkit.harness.workload.stamps import Edit, numbers_in
from toolkit.harness.workload.survey import SharedRow, Survey
from toolkit.harness.workload.writer import Refused, Writer
from toolkit.terminal import counted

_DOCUMENTS_REMEMBERED = 150
_WATCHED_IN_A_CASCADE = 20
_TRIES = 50


class Workload:
    def __init__(
        self,
        survey: Survey,
        default_entity: str | None,
        writer: Writer,
        new_writer: Callable[[], Writer],
        history: History,
        random: Random,
        documents_of: Callable[[str], dict[str, Any]],
    ) -> None:
        self._survey, self._writer, self._new_writer = survey, writer, new_writer
        self._documents_of = documents_of
        self._history, self._random = history, random
        self._in_turn = {name: cycle(ids) for name, ids in survey.editable.items()}
        self.entities = sorted(
            survey.editable, key=lambda name: (name != default_entity, -len(survey.editable[name]))
        )
        """Those that have documents to edit. The first is the one that is meant unless another is named."""
        self.entity = [*self.entities, *survey.roots][0]
        self.recently_written: deque[tuple[str, str]] = deque(maxlen=_DOCUMENTS_REMEMBERED)
        """Entities and ids."""
        self.random_writes = 0
        self.root_entities = list(survey.roots)
        self._inserted: dict[tuple[str, str], Placed] = {}

    def stamp_every_editable_document(self) -> None:
        """So that even a fall back to the state before the first edit can be dated."""
        with self.transaction():
            for name, ids in self._survey.editable.items():
                for document_id in ids:
                    self._survey.roots[name].stamp(self._survey.roots[name].key_of(document_id))

    def transaction(self, *, commit: bool = True) -> AbstractContextManager[None]:
        """Writes inside it, and their signals, appear together or not at all."""
        return self._writer.transaction(commit=commit)

    def edit(self, documents: int | Iterable[str] = 1, entity: str | None = None) -> Edit:
        """Change the given documents, or up to that many of those that were edited longest ago."""
        entity = entity or self.entity
        return self._edit(self._survey.roots[entity], entity, documents)

    @contextmanager
    def uncommitted_edit(self) -> Iterator[Edit]:
        """An edit on a second connection, which commits when the block ends."""
        writer = self._new_writer()
        with writer.transaction():
            yield self._edit(replace(self._survey.roots[self.entity], writer=writer), self.entity, 1)
            self._history.record("write", "commit the edit that was kept open")

    @property
    def has_related_rows(self) -> bool:
        return self._survey.shared is not None

    @property
    def shared_row(self) -> SharedRow:
        if self._survey.shared is None:
            raise Inconclusive(
                "This scenario needs a cascade, and no document shows a field of a related row."
            )
        return self._survey.shared

    def edit_related(self, times: int = 1) -> Edit:
        """Change the related row that shows in the most documents."""
        shared = self.shared_row
        for _ in range(times):
            stamp = self.stamp_related()
        self.recently_written.extend((shared.entity, each) for each in shared.ids[:_WATCHED_IN_A_CASCADE])
        often = f" {times} times" if times > 1 else ""
        reach = counted(len(shared.ids), f"{shared.entity} document")
        self._history.record(
            "write", f"edit {shared.rows.name_of(shared.key)}{often}, which shows in {reach}"
        )
        return Edit(shared.entity, dict.fromkeys(shared.ids, stamp))

    def stamp_related(self) -> int:
        """The same, with no line in the history."""
        with self.transaction():
            return self.shared_row.rows.stamp(self.shared_row.key)

    def delete_related(self) -> bool:
        """False if the schema refuses."""
        shared = self.shared_row
        try:
            with self.transaction():
                shared.rows.delete(shared.key)
        except Refused:
            return False
        self._history.record("write", f"delete {shared.rows.name_of(shared.key)}")
        return True

    def probes(self) -> list[Probe]:
        """One for each route of every entity."""
        grower = Grower(self._survey.tables, self._survey.routes)
        return [Probe(route, grower) for route in self._survey.routes]

    def root_rows(self, entity: str | None = None) -> Rows:
        return self._survey.roots[entity or self.entity]

    def count_rows_sql(self, entity: str) -> str:
        """For the rows that should have a document, as far as SQL can tell."""
        root = next(route.parts[0] for route in self._survey.routes if route.entity == entity)
        return f"SELECT COUNT(*) FROM {kept_rows(root)} AS kept"

    def tables_of(self, entity: str) -> set[str]:
        return {route.parts[-1].table.name for route in self._survey.routes if route.entity == entity}

    def insert(self) -> Edit:
        """A new document. Only the rows that it requires refer to it, so it can be deleted."""
        rows = self._survey.roots[self.entity]
        route = next(route for route in self._survey.routes if route.entity == self.entity)
        for _ in range(_TRIES):
            try:
                with self.transaction():
                    placed = Grower(self._survey.tables, [route]).hang(route.parts[0], None)
                    self._require_shown(placed.document_id, placed.first_stamp)
            except Refused as refusal:
                reason = str(refusal)
                continue
            self._inserted[self.entity, placed.document_id] = placed
            return self._noted("insert", Edit(self.entity, {placed.document_id: placed.first_stamp}))
        raise Inconclusive(
            f"This scenario needs a new row in {rows.table.name}, which refuses one: {reason}."
        )

    def delete(self, inserted: Edit) -> Edit:
        rows = self._survey.roots[inserted.entity]
        with self.transaction():
            for document_id in inserted:
                unplaced = Placed(rows, rows.key_of(document_id), 0)
                self._inserted.get((inserted.entity, document_id), unplaced).delete()
        return self._noted("delete", inserted)

    def write_at_random(self) -> None:
        """A transaction of a few writes of any kind, to any tables of the trees. One in ten is rolled back."""
        with self.transaction(commit=self._random.random() > 0.1):
            for _ in range(self._random.randint(1, 3)):
                tables = self._survey.roots if self._random.random() < 0.4 else self._survey.tables
                with suppress(Refused):
                    self._write_any_row(self._random.choice(list(tables.values())))

    def _require_shown(self, document_id: str, stamp: int) -> None:
        if stamp not in numbers_in(repr(self._documents_of(self.entity).get(document_id))):
            raise Inconclusive(
                f"This scenario needs a new {self.entity} document that shows its stamp, and the transform hides "
                "that of a copied row, which has no related rows."
            )

    def _write_any_row(self, rows: Rows) -> None:
        keys = rows.pick(3)
        if len(keys) == 0:
            return
        key = keys[0]
        weights: dict[Callable[[Key], object], int] = {
            rows.stamp: 5,
            lambda key: rows.copy_value(key, source=keys[-1]): 5,
            rows.relink: 3,
            rows.clone: 4,
            # The last rows of a table are what its new rows are made from.
            rows.delete: 2 if len(keys) == 3 else 0,
            rows.change_key: 1,
        }
        self._random.choices(list(weights), list(weights.values()))[0](key)
        self.random_writes += 1
        for name, root in self._survey.roots.items():
            if root is rows:
                self.recently_written.append((name, rows.name_of(key).key[0]))

    def _edit(self, rows: Rows, entity: str, documents: int | Iterable[str]) -> Edit:
        if isinstance(documents, int):
            # Never more than a third, so that a few edits in a row touch different documents.
            share = max(len(self._survey.editable[entity]) // 3, 1)
            documents = islice(self._in_turn[entity], min(documents, share))
        with rows.writer.transaction():
            return self._noted(
                "edit", Edit(entity, {each: rows.stamp(rows.key_of(each)) for each in documents})
            )

    def _noted(self, verb: str, edit: Edit) -> Edit:
        self.recently_written.extend((edit.entity, document_id) for document_id in edit)
        what = (
            f"{edit.entity} {next(iter(edit))}" if len(edit) == 1 else f"{len(edit)} {edit.entity} documents"
        )
        self._history.record("write", f"{verb} {what}")
        return edit
