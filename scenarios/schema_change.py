from toolkit.harness.workload.stamps import Edit
from toolkit.harness.world import World
from toolkit.harness.world.migrations import copy_and_swap, renamed_column, waiting_alter


def run(world: World) -> None:
    """Migrations under a running worker: an ALTER that waits, a renamed column, and a table copied and swapped."""
    alter_behind_a_transaction(world)
    if not world.config.direct.entity[world.workload.entity].builder:
        rename_a_column(world)
    swap_the_table(world)


def alter_behind_a_transaction(world: World) -> None:
    table = world.workload.root_rows().table.name
    edit = world.workload.edit(documents=5)
    world.expect_drained()
    world.outbox.start_afresh()
    others = [each for each in world.config.direct.entity if table not in world.workload.tables_of(each)]
    with waiting_alter(world, table):
        world.outbox.add(edit.entity, list(edit))
        world.wait_until_tried(edit)
        for other in others[:1]:
            row_id = world.outbox.add(other, list(world.engine.documents(other))[:1])
            world.wait_until(f"the {other} index is not held up", lambda: world.outbox.backlog() == 1)
            world.check("its row is done", world.outbox.row(row_id).status == "done")
        world.expect_waiting(edit)
    world.expect_converged()


def rename_a_column(world: World) -> None:
    before = world.workload.edit(documents=5)
    world.expect_drained()
    world.outbox.start_afresh()
    with renamed_column(world, world.workload.root_rows()) as is_renamed:
        if is_renamed:
            expect_to_wait(world, before)
    world.expect_converged()


def expect_to_wait(world: World, before: Edit) -> None:
    edit = world.workload.edit(before)
    world.check("a write is still signalled", world.outbox.rows(edit))
    world.wait_until_tried(edit)
    world.expect_status(healthy=False, because="broken")
    world.expect_waiting(edit)
    world.check("the documents stay as they were", world.engine.has(before))


def swap_the_table(world: World) -> None:
    # A clean comparison settles the doubts that the first two migrations have raised.
    world.run("reconcile", direct=True)
    copy_and_swap(world, world.workload.root_rows().table.name)
    unseen = world.workload.edit(documents=5)
    world.require("the swap took the triggers with it", not world.outbox.rows(unseen))
    world.expect_status(healthy=False, because="capture")
    world.run("init", "--triggers", direct=True)
    world.expect_arrival(world.workload.edit(documents=5), "edits arrive once the triggers are back")
    world.expect_mended()
    world.expect_converged()
