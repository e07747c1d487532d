from toolkit.harness.workload.stamps import Edit
from toolkit.harness.world import World
from toolkit.harness.world.migrations import renamed_table


def run(world: World) -> None:
    """Rows of an unknown entity type, then of one whose table is gone, wait without holding up the rest."""
    world.history.record("fault", "queue a row for an entity type that is not in the config")
    unknown = Edit("no-such-entity", {"1": 0})
    with world.workload.transaction():
        unknown_id = world.outbox.add(unknown.entity, list(unknown))
        beside = world.workload.edit(documents=10)
    world.expect_arrival(beside, "rows that were queued with it arrive")
    world.wait_until_tried(unknown)
    later = world.workload.edit(documents=10)
    world.expect_arrival(later, "later rows arrive")
    world.expect_status(healthy=False)
    world.expect_waiting(unknown)
    world.history.record("repair", "remove that row")
    world.sql("DELETE FROM reindex_outbox WHERE id = %s", [unknown_id])
    world.expect_converged(dead_letters=0, attempts_spent=0)

    with renamed_table(world, world.config.direct.entity[later.entity].table):
        world.outbox.add(later.entity, list(later))
        world.wait_until_tried(later)
        world.expect_waiting(later)
        world.check("a missing table deletes no document", world.engine.has(later))
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.run("reconcile")
    world.expect_status(healthy=True)
