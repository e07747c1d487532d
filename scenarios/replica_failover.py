from toolkit.harness.world import Needs, World

NEEDS = Needs(servers="replicated")
MICROSECONDS_AN_HOUR = 3600 * 10**6


def run(world: World) -> None:
    """A lagging replica is promoted, so the index holds writes, and versions, that the database has lost."""
    world.servers.let_replica_fall_behind()
    lost = world.workload.edit(documents=10)
    inserted = world.workload.insert()
    world.expect_arrival(lost, "an edit that the replica lacks arrives")
    world.expect_arrival(inserted, "so does a new row")
    world.expect_drained()

    # Versions follow the primary's clock, which here was an hour ahead of the replica's.
    world.engine.raise_versions(lost, by=MICROSECONDS_AN_HOUR)

    last_id = world.outbox.last_id()
    world.servers.fail_over()
    world.require("the promoted replica lacked the last transactions", world.outbox.last_id() < last_id)
    again = world.workload.edit(list(lost)[::2])
    world.expect_arrival(again, "an edit on the new primary replaces what the old one wrote")
    world.expect_status(healthy=False, because="unverified")

    with world.monitor.starting_over():
        world.expect_mended()
    world.expect_converged(dead_letters=0, attempts_spent=0)
