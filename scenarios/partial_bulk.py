from toolkit.harness.world import World

# Enough retries that the row is still waiting, however slowly this runs, when its document is mended.
SETTINGS = {"poller": {"retry_delays": ["1s"] * 250}}


def run(world: World) -> None:
    """The engine answers HTTP 200 and rejects one document of the request."""
    with world.workload.transaction():
        before, bad, after = (world.workload.edit(documents) for documents in (4, 1, 4))
        trap = world.traps.spoil(bad)
        mixed_id = world.outbox.add(bad.entity, [*before, *bad, *after])
    world.wait_until_sprung(trap)
    world.wait_for_fault("the worker judged the reply", lambda: world.outbox.row(mixed_id).was_tried)

    mixed = world.outbox.row(mixed_id)
    world.check("a row with a rejected document is not done", mixed.is_open, str(mixed))
    world.check("it spends an attempt", mixed.attempts_spent, str(mixed))
    world.check("its error names the document", all(each in mixed.error for each in bad), str(mixed))
    world.expect_arrival(before, "the documents before the rejected one arrive")
    world.expect_arrival(after, "the documents after it arrive")
    charged = [row for row in world.outbox.rows() if row.attempts_spent and set(bad).isdisjoint(row.ids)]
    world.expect_none("no other row spends an attempt", charged)

    trap.lift()
    world.expect_converged(dead_letters=0, attempts_spent=None)
