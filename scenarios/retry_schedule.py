from toolkit.harness.world import World

DELAYS = [2, 4]
SETTINGS = {"poller": {"retry_delays": [f"{seconds}s" for seconds in DELAYS]}}
# The outbox keeps the time of a retry in whole seconds.
ROUNDING = 1


def run(world: World) -> None:
    """A document keeps failing. Its row waits out each retry delay in turn, holds up no other, and then parks."""
    with world.workload.transaction():
        trap = world.traps.fail_build(world.workload.edit())
    world.wait_until_sprung(trap)
    world.expect_arrival(world.workload.edit(documents=5), "other edits arrive while it waits")
    world.expect_drained()

    row = world.outbox.rows(trap.edit)[0]
    waits = world.outbox.retry_waits(row.id)
    world.check(
        f"it is retried {len(DELAYS)} times, and parks", len(waits) == len(DELAYS) and row.is_parked, str(row)
    )
    for number, (wait, delay) in enumerate(zip(waits, DELAYS, strict=True), start=1):
        world.check(
            f"retry {number} waits for {delay} s", wait >= delay - ROUNDING, f"it came after {wait:.2f} s"
        )

    world.run("deadletters", "--retry")
    world.wait_until(
        "it is tried again", lambda: world.outbox.row(row.id).attempts_spent > row.attempts_spent
    )
    trap.lift()
    world.expect_converged(dead_letters=0, attempts_spent=None)
