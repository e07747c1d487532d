from toolkit.harness.world import World


def run(world: World) -> None:
    """A push lands but its reply is lost, so the worker cannot know and must send it again."""
    stall = world.stall_on_edit(documents=20)
    world.search_link.hold_replies()
    stall.lift()
    world.wait_for_fault("the push landed unanswered", lambda: world.engine.arrived(stall.edit))
    world.expect_waiting(stall.edit)

    # Half of them change again, so the second push meets both its own first copy and newer data.
    world.workload.edit(list(stall.edit)[::2])
    world.search_link.heal(lose_held_bytes=True)
    world.expect_converged(dead_letters=0, attempts_spent=0)

    world.step("a claim whose reply was lost")
    with world.outbox.rewriting(world.workload.entity, status="processing", locked_at="2001-01-01"):
        claimed = world.workload.edit(documents=10)
    world.expect_arrival(claimed, "a row that is left in processing is taken up again")
    world.expect_converged(dead_letters=0, attempts_spent=0)
