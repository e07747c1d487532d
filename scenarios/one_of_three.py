from toolkit.harness.world import Needs, World
from toolkit.harness.world.outbox import Row
from toolkit.harness.world.team import Member

NEEDS = Needs(shared_workers=True)
# Any shorter, and a machine that stalls for a few seconds would take a healthy worker for a dead one.
SETTINGS = {"poller": {"lock_timeout": "10s"}, "search": {"timeout": "10m"}}


def run(world: World) -> None:
    """Three workers share the outbox under random writes. One is killed, one paused and one cut off, in turn."""
    killed, paused, cut_off = world.share_work(3)
    for member, fault, repair in (
        (killed, killed.process.kill, killed.process.start),
        (paused, paused.process.pause, paused.process.resume),
        (cut_off, cut_off.database_link.hold, cut_off.database_link.heal),
    ):
        member.search_link.hold()
        with world.random_writes():
            held = catch_with_rows(world, member)
            fault()
            expect_work_to_go_on(world, "edits keep arriving while a worker is out")
        world.expect_drained()
        world.check("the others finish what it had claimed", world.outbox.row(held.id).claims > 1)
        # A worker that is still alive now sends the batch that it had in hand.
        member.search_link.heal()
        repair()
        expect_back(world, member, held)
        world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)


def catch_with_rows(world: World, member: Member) -> Row:
    """Returns a row that it has claimed and cannot finish."""
    stamps = world.team.stamps_of(member)

    def its_rows() -> list[Row]:
        return [row for row in world.outbox.rows() if row.first_owner in stamps]

    world.wait_for_fault("the worker claimed rows that it could not send", its_rows)
    # Workers look for each other's locks once a second.
    looked_by = world.history.now() + 2
    world.comes_true(lambda: world.history.now() > looked_by)
    expect_work_to_go_on(world, "edits keep arriving while a worker hangs")
    held = its_rows()
    world.expect_none(
        "a row stays with a worker that holds its lock", [row for row in held if row.claims > 1]
    )
    world.expect_none(
        "no row is done before the engine has confirmed it", [row for row in held if not row.is_open]
    )
    return held[0]


def expect_back(world: World, member: Member, held: Row) -> None:
    is_back = world.allow_for_startup(lambda: world.team.stamps_of(member) - {held.first_owner})
    world.check("it joins again, under a new stamp", is_back, member.process.last_words)


def expect_work_to_go_on(world: World, promise: str) -> None:
    before = world.outbox.last_id()
    world.wait_until(
        promise, lambda: sum(row.id > before and row.status == "done" for row in world.outbox.rows()) >= 10
    )
