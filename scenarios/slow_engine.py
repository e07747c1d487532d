from toolkit.harness.world import World

SETTINGS = {"search": {"timeout": "1s"}}


def run(world: World) -> None:
    """OpenSearch answers slowly, and then not before the timeout, so that an abandoned request lands late."""
    world.search_link.delay(0.1)
    world.expect_arrival(world.workload.edit(documents=10), "an edit gets through a slow engine")
    world.expect_converged()

    stall = world.stall_on_edit(documents=20)
    world.search_link.hold()
    stall.lift()
    world.wait_until_tried(stall.edit)
    world.workload.edit(stall.edit)
    world.expect_status(healthy=False)
    world.outlast_retry_schedule()
    world.expect_waiting(stall.edit)

    world.search_link.heal()
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)
