from toolkit.harness.world import World

# The whole edit must fit one batch.
SETTINGS = {"poller": {"batch": 1000}}


def run(world: World) -> None:
    """A worker is paused with a built batch, loses the lock, and sends the batch after newer changes."""
    entity = world.workload.entity
    doomed = world.workload.insert()
    edited = world.workload.edit(documents=10)
    world.expect_drained()
    stall = world.stall_on_edit([*edited, *doomed])
    world.worker.pause()
    stall.lift()
    world.require("the paused worker lost the lock", world.lock.kill_connection())

    world.start_standby()
    world.wait_until_working()
    world.expect_arrival(stall.edit, "the standby finishes what the paused worker had claimed")
    newer = world.workload.edit(edited)
    world.workload.delete(doomed)
    world.expect_arrival(newer, "newer edits arrive")
    world.expect_drained()

    settled, leader, writes = world.outbox.rows(), world.lock.holder(), world.engine.writes_seen(entity)
    world.worker.may_exit = True
    world.worker.resume()
    world.wait_for_fault(
        "the zombie sent its old batch", lambda: world.engine.writes_seen(entity) >= writes + len(stall.edit)
    )
    world.monitor.look()
    world.worker.terminate()
    world.wait_until("the zombie can be stopped", lambda: world.worker.exit_code is not None)
    world.check("the standby keeps the lock", world.lock.holder() == leader)
    world.expect_none("the zombie changes no row", [row for row in world.outbox.rows() if row not in settled])
    world.expect_converged(dead_letters=0, attempts_spent=0)
