from toolkit.harness.world import Needs, World

NEEDS = Needs(servers="killable")


def run(world: World) -> None:
    """The database, and then OpenSearch, is killed with a batch in hand, and recovers from its own log."""
    world.expect_arrival(world.workload.edit(documents=10), "an edit arrives before the crashes")
    stall = world.stall_on_edit(documents=10)
    world.servers.crash_database()
    stall.lift()
    world.workload.edit(list(stall.edit)[::2])
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=False, because="unverified")
    world.run("reconcile", direct=True)

    stall = world.stall_on_edit(documents=10)
    world.servers.kill_node("OpenSearch")
    stall.lift()
    world.wait_until_tried(stall.edit)
    world.workload.edit(documents=10)
    world.servers.start_node("OpenSearch")
    world.servers.wait_for_shards()
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)
