from toolkit.harness.workload.stamps import Edit
from toolkit.harness.world import World


def run(world: World) -> None:
    """The index is deleted under the worker. Neither a delete nor a push in flight may create another."""
    entity = world.workload.entity
    doomed = world.workload.insert()
    world.expect_converged()

    world.step("with only a delete to send")
    world.delete_index(entity)
    remaining = world.engine.index_names()
    expect_no_new_index(world, world.workload.delete(doomed), remaining)
    world.init_and_backfill()
    world.expect_converged(dead_letters=0, attempts_spent=0)

    world.step("between the build and the push")
    stall = world.stall_on_edit(documents=20)
    world.delete_index(entity)
    stall.lift()
    expect_no_new_index(world, stall.edit, remaining)
    world.expect_status(healthy=False)
    world.init_and_backfill()
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)


def expect_no_new_index(world: World, edit: Edit, remaining: list[str]) -> None:
    world.wait_until_tried(edit)
    world.expect_none(
        "no write creates an index", [name for name in world.engine.index_names() if name not in remaining]
    )
    world.expect_waiting(edit)
