from itertools import cycle, islice

from toolkit.harness.world import World

SETTINGS = {"poller": {"batch": 10, "cascade_ids": 50}}
FLOOD = 200


def run(world: World) -> None:
    """A flood of cascades does not hold up an edit, and a flood of edits does not starve a cascade."""
    shared = world.workload.shared_row
    cascade, ids = f"cascade_{shared.rows.table.name}"[:50], shared.ids

    world.step(f"queue {FLOOD} cascade rows, and an edit behind them")
    with world.workload.transaction():
        world.workload.edit_related()
        flood = [world.outbox.add(shared.entity, [each], cascade) for each in islice(cycle(ids), FLOOD)]
        last = world.outbox.add(shared.entity, ids[:1])
    expect_overtaking(world, "an edit overtakes a flood of cascades", last, flood)

    world.step(f"queue {FLOOD} edits, and a cascade behind them")
    with world.workload.transaction():
        flood = [world.outbox.add(shared.entity, [each]) for each in islice(cycle(ids), FLOOD)]
        last = world.outbox.add(shared.entity, ids[:1], cascade)
    expect_overtaking(world, "a cascade gets its share during a flood of edits", last, flood)


def expect_overtaking(world: World, promise: str, last: int, flood: list[int]) -> None:
    world.expect_drained()
    finished = {row.id: row.done_at or 0 for row in world.outbox.rows()}
    ahead = sum(finished[row_id] < finished[last] for row_id in flood)
    world.check(promise, ahead < FLOOD / 2, f"it waited for {ahead} of the {FLOOD} rows")
    world.expect_converged()
