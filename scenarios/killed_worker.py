from toolkit.harness.world import World


def run(world: World) -> None:
    """The worker is killed after a claim, during a push and during a cascade's expansion."""
    after_the_claim(world)
    during_the_push(world)
    if world.workload.has_related_rows:
        during_expansion(world)


def after_the_claim(world: World) -> None:
    world.step("after the claim")
    stall = world.stall_on_edit(documents=20)
    world.worker.kill()
    stall.lift()
    world.expect_waiting(stall.edit)
    restart(world)


def during_the_push(world: World) -> None:
    world.step("during the push")
    stall = world.stall_on_edit(documents=20)
    world.search_link.hold_replies()
    stall.lift()
    world.wait_for_fault("the push landed unanswered", lambda: world.engine.arrived(stall.edit))
    world.worker.kill()
    world.search_link.heal(lose_held_bytes=True)
    world.expect_waiting(stall.edit)
    world.workload.edit(stall.edit)
    restart(world)


def during_expansion(world: World) -> None:
    world.step("during expansion")
    with world.outbox.expansions_held():
        world.workload.edit_related()
        if all(row.ids for row in world.outbox.rows()):
            world.step("this schema's related rows name their documents directly, so nothing is expanded")
        else:
            world.wait_for_fault("the worker was completing an expansion", world.outbox.is_expansion_waiting)
        world.worker.kill()
    restart(world)


def restart(world: World) -> None:
    world.worker.start()
    world.wait_until_working()
    world.expect_converged(dead_letters=0, attempts_spent=0)
