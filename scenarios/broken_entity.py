from toolkit.harness.sql import quoted
from toolkit.harness.workload.stamps import Edit
from toolkit.harness.world import World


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

    table = quoted(world.config.direct.entity[later.entity].table)
    world.history.record("fault", f"rename the table {table}")
    world.sql(f"RENAME TABLE {table} TO harness_renamed")
    world.outbox.add(later.entity, list(later))
    world.wait_until_tried(later)
    world.expect_waiting(later)
    world.check("a missing table deletes no document", world.engine.has(later))
    world.history.record("repair", "rename it back")
    world.sql(f"RENAME TABLE harness_renamed TO {table}")
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.run("reconcile")
    world.expect_status(healthy=True)
