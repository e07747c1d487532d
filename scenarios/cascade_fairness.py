from collections.abc import Callable
from itertools import cycle, islice

from toolkit.harness.checker.history import Overtaking
from toolkit.harness.world import Needs, World

SETTINGS = {"poller": {"batch": 10, "cascade_ids": 50}}
NEEDS = Needs(cascade_width=2000)
FLOOD = 200
# An edit waits for the row that is in hand, and may share its batch with the next.
MOST_ROWS_WAITED_FOR = 2


def run(world: World) -> None:
    """A wide update or delete does not hold up an edit, and a flood of edits does not starve a cascade."""
    shared = world.workload.shared_row
    cascade, ids = f"cascade_{shared.rows.table.name}"[:50], shared.ids

    world.step(f"queue {FLOOD} cascade rows, and an edit behind them")
    with world.workload.transaction():
        flood = [world.outbox.add(shared.entity, [each], cascade) for each in islice(cycle(ids), FLOOD)]
        last = world.outbox.add(shared.entity, ids[:1])
    expect_overtaking(world, "an edit overtakes a flood of cascades", last, flood, FLOOD // 2)

    world.step(f"queue {FLOOD} edits, and a cascade behind them")
    with world.workload.transaction():
        flood = [world.outbox.add(shared.entity, [each]) for each in islice(cycle(ids), FLOOD)]
        last = world.outbox.add(shared.entity, ids[:1], cascade)
    expect_overtaking(world, "a cascade gets its share during a flood of edits", last, flood, FLOOD // 2)

    if len(ids) < NEEDS.cascade_width:
        world.step(
            "no related row of this schema can be shared widely, so the floods stand in for a wide write"
        )
        world.workload.edit_related()
    else:
        edit_behind(world, "update", world.workload.edit_related)
        edit_behind(world, "delete", world.workload.delete_related)
    world.expect_converged()


def edit_behind(world: World, operation: str, write_widely: Callable[[], object]) -> None:
    entity, earlier = world.workload.shared_row.entity, world.outbox.last_id()

    def flood() -> list[int]:
        rows = [row for row in world.outbox.rows() if row.id > earlier and row.entity == entity and row.ids]
        return [row.id for row in rows] if any(row.claims for row in rows) else []

    with world.outbox.cascades_held(entity):
        if not write_widely():
            world.step(f"the schema refuses a wide {operation}")
            return
        world.wait_for_fault(f"the worker had begun on the wide {operation}", flood)
        queued = flood()
        edit = world.workload.edit(entity=entity)
    last = world.outbox.rows(edit)[-1].id
    expect_overtaking(world, f"an edit overtakes a wide {operation}", last, queued, MOST_ROWS_WAITED_FOR)


def expect_overtaking(world: World, promise: str, last: int, flood: list[int], most: int) -> None:
    world.expect_drained()
    finished = {row.id: row.done_at or 0 for row in world.outbox.rows()}
    overtaking = Overtaking(promise, last, sum(finished[each] < finished[last] for each in flood), len(flood))
    world.history.overtakings.append(overtaking)
    world.history.record("figure", str(overtaking))
    world.check(promise, overtaking.waited_for <= most, str(overtaking))
