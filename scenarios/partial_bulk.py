from toolkit.harness.checker.history import Inconclusive
from toolkit.harness.inside.tripwire import SPOILER
from toolkit.harness.workload.stamps import Edit
from toolkit.harness.world import World

# Enough retries that the row is still waiting, however slowly this runs, when its document is mended.
SETTINGS = {"poller": {"retry_delays": ["1s"] * 250}}


def run(world: World) -> None:
    """The engine answers HTTP 200 and rejects one document, whose id another entity type has too."""
    require_rejection(world)
    with world.workload.transaction():
        before, bad, after = (world.workload.edit(documents) for documents in (4, 1, 4))
        trap = world.traps.spoil(bad)
        mixed_id = world.outbox.add(bad.entity, [*before, *bad, *after])
        namesakes = queue_namesakes(world, bad)
    world.wait_until_sprung(trap)
    world.wait_for_fault("the worker judged the reply", lambda: world.outbox.row(mixed_id).was_tried)

    mixed = world.outbox.row(mixed_id)
    world.check("a row with a rejected document is not done", mixed.is_open, str(mixed))
    world.check("it spends an attempt", mixed.attempts_spent, str(mixed))
    world.check("its error names the document", all(each in mixed.error for each in bad), str(mixed))
    world.expect_arrival(before, "the documents before the rejected one arrive")
    world.expect_arrival(after, "the documents after it arrive")
    namesakes += queue_namesakes(world, bad)
    world.comes_true(lambda: all(world.outbox.row(row_id).was_tried for row_id in namesakes))
    undone = [row for row in map(world.outbox.row, namesakes) if row.status != "done"]
    world.expect_none("the same id does not fail in another entity type", undone)
    charged = [row for row in world.outbox.rows() if row.attempts_spent and set(bad).isdisjoint(row.ids)]
    world.expect_none("no other row spends an attempt", charged)

    trap.lift()
    world.expect_converged(dead_letters=0, attempts_spent=None)


def require_rejection(world: World) -> None:
    if world.engine.accepts(world.workload.entity, [SPOILER]):
        raise Inconclusive(
            "This scenario needs a document that the engine rejects, and the mapping takes any."
        )


def queue_namesakes(world: World, bad: Edit) -> list[int]:
    """A row with the same id for each other entity type whose key could hold it."""
    own_rows = world.workload.root_rows(bad.entity)
    return [
        world.outbox.add(entity, list(bad))
        for entity in world.workload.root_entities
        if entity != bad.entity and world.workload.root_rows(entity).key_types == own_rows.key_types
    ]
