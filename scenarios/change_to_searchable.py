from toolkit.harness.world import World


def run(world: World) -> None:
    """With no fault, every kind of committed change reaches search, and nothing else does."""
    with world.workload.transaction(commit=False):
        rolled_back = world.workload.edit()

    with world.workload.uncommitted_edit() as late:
        edit = world.workload.edit(documents=10)
        world.wait_until("an edit is searchable", lambda: world.engine.finds(edit))
        world.check("an uncommitted edit stays out", not world.engine.arrived(late))
    world.expect_arrival(late, "an edit that commits after a later one arrives")
    world.check("a rolled-back edit stays out", not world.engine.arrived(rolled_back))

    inserted = world.workload.insert()
    related = world.workload.edit_related() if world.workload.has_related_rows else None
    world.wait_until("a new row is searchable", lambda: world.engine.finds(inserted))
    if related:
        world.wait_until("a related row's change is searchable", lambda: world.engine.finds(related))

    world.workload.delete(inserted)
    world.wait_until("a deleted row leaves search", lambda: not world.engine.search(inserted))
    world.expect_converged()
