from toolkit.harness.world import World


def run(world: World) -> None:
    """OpenSearch is unreachable for longer than the whole retry schedule."""
    world.search_link.cut()
    edit = world.workload.edit(documents=20)
    world.wait_until_tried(edit)
    world.expect_status(healthy=False)
    world.outlast_retry_schedule()
    world.expect_waiting(edit)

    world.search_link.heal()
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)
