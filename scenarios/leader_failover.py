from toolkit.harness.world import World

# Any shorter, and a machine that stalls for a few seconds would depose the healthy leader too.
SETTINGS = {"poller": {"lock_timeout": "10s"}}


def run(world: World) -> None:
    """The leader is cut off silently and its standby takes over; then that one is killed, and they swap back."""
    standby = world.start_standby(direct=True)
    leader = wait_for_a_standby(world)
    world.expect_arrival(world.workload.edit(documents=10), "edits arrive while a standby waits")
    world.check("a standby leaves the lock with a healthy leader", world.lock.holder() == leader)

    world.step("a silent cut")
    stall = world.stall_on_edit(documents=10)
    world.database_link.hold()
    expect_takeover(world, leader, "the standby takes the lock from a silent leader")
    stall.lift()
    world.expect_arrival(stall.edit, "what the leader had claimed arrives")
    world.database_link.heal(lose_held_bytes=True)
    world.expect_converged(dead_letters=0, attempts_spent=0)

    world.step("a death")
    leader = wait_for_a_standby(world)
    stall = world.stall_on_edit(documents=10)
    standby.kill()
    stall.lift()
    expect_takeover(world, leader, "the first worker takes the lock back from a dead leader")
    world.expect_arrival(stall.edit, "what the dead leader had claimed arrives")
    world.expect_converged(dead_letters=0, attempts_spent=0)


def wait_for_a_standby(world: World) -> int | None:
    """Returns the leader's connection."""
    world.wait_for_fault("a second worker was waiting for the lock", world.lock.is_waited_for)
    return world.lock.holder()


def expect_takeover(world: World, leader: int | None, promise: str) -> None:
    world.wait_until(promise, lambda: world.lock.holder() not in (None, leader))
