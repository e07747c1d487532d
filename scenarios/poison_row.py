from toolkit.harness.world import World

MOST_DEATHS = 30


def run(world: World) -> None:
    """A malformed row, a document that never builds and one that kills the worker are parked, then retried."""
    malformed_id = world.outbox.add(world.workload.entity, {"not": "a list of ids"})
    with world.workload.transaction():
        unbuildable = world.traps.fail_build(world.workload.edit())
        siblings = world.workload.edit(documents=5)
    world.wait_until_sprung(unbuildable)
    world.expect_arrival(siblings, "the documents beside the poison arrive")
    world.expect_drained()
    malformed, failing = world.outbox.row(malformed_id), world.outbox.rows(unbuildable.edit)[0]
    world.check(
        "a malformed row parks at once", malformed.is_parked and malformed.claims == 1, str(malformed)
    )
    tries = len(world.config.direct.poller.retry_delays) + 1
    world.check(
        f"a failing row parks after {tries} tries",
        failing.is_parked and failing.claims == tries,
        str(failing),
    )
    world.check("both say why", malformed.error and "poisoned" in failing.error, f"{malformed}; {failing}")

    world.worker.may_exit = True
    with world.workload.transaction():
        killer = world.traps.kill_worker(world.workload.edit())
        bystanders = world.workload.edit(documents=5)
    world.wait_until_sprung(killer)
    restart_until_drained(world)
    world.worker.may_exit = False
    world.check("a row that kills the worker parks", world.outbox.rows(killer.edit)[0].is_parked)
    world.expect_arrival(bystanders, "the rows that were claimed with it arrive")
    poison = {*unbuildable.edit, *killer.edit}
    parked = [row for row in world.outbox.rows() if row.is_parked and row.id != malformed_id]
    world.expect_none("no other row parks", [row for row in parked if poison.isdisjoint(row.ids)])

    world.step("mend all three")
    unbuildable.lift()
    killer.lift()
    world.sql("UPDATE reindex_outbox SET entity_ids = '[]' WHERE id = %s", [malformed_id])
    world.run("deadletters", "--retry")
    world.expect_converged(dead_letters=0, attempts_spent=None)


def restart_until_drained(world: World) -> None:
    """As a supervisor would."""
    for _ in range(MOST_DEATHS):
        world.comes_true(lambda: world.worker.exit_code is not None or not world.outbox.backlog())
        if world.worker.exit_code is None:
            break
        world.worker.start()
    world.check("the worker stops dying", not world.outbox.backlog(), f"restarted up to {MOST_DEATHS} times")
