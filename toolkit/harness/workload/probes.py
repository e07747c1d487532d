"""The life of one row at the end of a route: it is inserted, edited, moved to another document and deleted."""

from typing import Any

from toolkit.harness.workload.routes import Grower, Placed, Route, is_referred_to
from toolkit.harness.workload.writer import Refused


class Probe:
    """Call its methods in the order in which they stand. Each may raise Refused."""

    def __init__(self, route: Route, grower: Grower) -> None:
        self.route = route
        self.documents: list[str] = []
        """Those that its writes should change."""
        self._grower = grower
        self._part = route.parts[-1]
        self._holders: list[Placed] = []
        self._holder: Placed | None = None
        self._placed: Placed | None = None

    def prepare(self) -> None:
        """Two documents, complete down to the place where the row will hang."""
        above = self.route.parts[:-1]
        chains = [self._grower.chain(above, following=self._part) for _ in range(2)] if above else []
        self.documents = [chain[0].document_id for chain in chains]
        self._holders = [chain[-1] for chain in chains]

    def insert(self) -> None:
        self._holder = next(iter(self._holders), None)
        self._placed = self._grower.hang(self._part, self._holder)
        if self._holder is None:
            self.documents.append(self._placed.document_id)

    def edit(self) -> None:
        """It gets a new stamp, and the values of the example that is least like it."""
        names = self._free_columns()
        present = dict(zip(names, self._row.rows.read(self._row.key, names), strict=True)) if names else {}
        choices = [
            {name: example[name] for name in names if example[name] != present[name]}
            for example in self._grower.examples(self._part)
        ]
        self._row.assign(max(choices, key=len))

    def move(self) -> None:
        part, row = self._part, self._row
        if self._holder is None:
            row.key = row.rows.change_key(row.key)
            self.documents.append(row.document_id)
        elif self.route.is_ancestry:
            row.assign(self._link_to_example())
        elif is_referred_to(part):
            self._holder.assign(self._link_to_example())
            self._holders[1].assign(row.values_for_above(part))
            self._holder = self._holders[1]
        else:
            row.assign(self._holders[1].values_for_below(part))

    def delete(self) -> None:
        row = self._row
        try:
            row.delete()
        except Refused:
            if self._holder is None or not is_referred_to(self._part):
                raise
            # An application would have to do the same.
            self._holder.assign(self._link_to_example())
            row.delete()

    @property
    def _row(self) -> Placed:
        assert self._placed, "it has been inserted"
        return self._placed

    def _link_to_example(self) -> dict[str, Any]:
        example = self._grower.examples(self._part)[0]
        return {above: example[own] for above, own in self._part.on.items()}

    def _free_columns(self) -> list[str]:
        """Those that can take another row's values without moving this one, or repeating a unique key."""
        part, table = self._part, self._part.table
        linking = set(part.on.values())
        fixed = {*linking, *part.upward, self._row.rows.stamp_column}
        for names in table.unique_keys.values():
            if linking.isdisjoint(names):
                fixed.update(names)
        return [name for name in part.columns_used if name not in fixed and not table.columns[name].generated]
