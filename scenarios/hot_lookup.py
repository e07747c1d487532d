from toolkit.harness.world import Needs, World
from toolkit.harness.world.background import Repeating

NEEDS = Needs(cascade_width=1100)
EDITS = 100
MOST_PASSES = 10


def run(world: World) -> None:
    """A row that many documents hold is edited again and again. The work does not multiply, and nothing starves."""
    entity, width = world.workload.shared_row.entity, len(world.workload.shared_row.ids)
    written_before = world.engine.writes_seen(entity)
    world.search_link.hold()
    burst = world.workload.edit_related(times=EDITS)
    world.wait_until_claimed()
    world.search_link.heal()
    world.expect_arrival(burst, "the last of the edits reaches every document")
    world.expect_drained()
    passes = (world.engine.writes_seen(entity) - written_before) / width
    world.history.record("figure", f"{EDITS} edits cost {passes:.1f} passes")
    world.check(
        f"{EDITS} waiting edits cost under {MOST_PASSES} passes",
        passes < MOST_PASSES,
        f"they cost {passes:.0f}",
    )

    world.history.record("fault", "edit that row fifty times a second")
    with Repeating(world.workload.stamp_related, 0.02) as heat, world.during_waits(heat.raise_if_failed):
        world.wait_until(
            "every document is reached while the edits go on", lambda: not world.engine.arrived(burst)
        )
        world.expect_arrival(world.workload.edit(documents=5), "other edits arrive")
    world.history.record("repair", "stop editing it")
    world.expect_converged()
