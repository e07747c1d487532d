from toolkit.harness.world import World


def run(world: World) -> None:
    """The worker loses the database in the middle of a batch, while the application goes on writing."""
    stall = world.stall_on_edit(documents=20)
    world.database_link.cut()
    world.wait_for_fault("the worker lost its lock", lambda: not world.lock.holder())
    stall.lift()
    edit = world.workload.edit(stall.edit)
    world.expect_status(healthy=False)
    world.outlast_retry_schedule()
    world.require("the edit could not arrive", not world.engine.arrived(edit))

    world.database_link.heal()
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)
