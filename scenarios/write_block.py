from toolkit.harness.world import World


def run(world: World) -> None:
    """One index refuses writes, inside HTTP 200 replies, for longer than the whole retry schedule."""
    blocked, *others = world.workload.entities
    world.engine.block_writes(blocked)
    edit = world.workload.edit(documents=20)
    world.wait_until_tried(edit)
    for other in others[:1]:
        world.expect_arrival(world.workload.edit(entity=other), f"the {other} index is not held up")
    world.expect_status(healthy=False)
    world.outlast_retry_schedule()
    world.expect_waiting(edit)

    world.engine.allow_writes(blocked)
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)
