from collections.abc import Callable
from functools import partial

from toolkit.harness.world import World
from toolkit.harness.world.team import Member

SETTINGS = {"search": {"timeout": "1s"}}

Action = Callable[[], object]


def run(world: World) -> None:
    """Seeded random faults, one after another, under random writes to every table. One worker, and then three."""
    alone = [Member(world.worker, world.database_link, world.search_link)]
    if world.options.worker:
        rounds(world, alone, world.options.duration)
        return
    rounds(world, alone, world.options.duration / 2)
    rounds(world, world.share_work(3), world.options.duration / 2)


def rounds(world: World, members: list[Member], seconds: float) -> None:
    faults_that_bit, ends_at = 0, world.history.now() + seconds
    # In rounds, as later writes would soon rebuild a stale document and hide it.
    while world.history.now() < ends_at or not faults_that_bit:
        with world.random_writes():
            faults_that_bit += sum(
                suffer(world, *world.random.choice(faults(world, members))) for _ in range(3)
            )
        world.expect_converged(dead_letters=0, attempts_spent=0)
    world.history.record("bite", f"rows were held up by {faults_that_bit} of the faults")


def suffer(world: World, inject: Action, repair: Action) -> bool:
    """True if the fault held rows up."""
    inject()
    world.let_writes_pass(5)
    early = world.outbox.last_id()
    world.let_writes_pass(world.random.randint(5, 50))
    held_up = world.outbox.backlog(up_to=early)
    repair()
    # Else five kills in a row could find the same rows claimed, and rightly park them.
    world.expect_drained(up_to=world.outbox.last_id())
    return held_up > 0


def faults(world: World, members: list[Member]) -> list[tuple[Action, Action]]:
    victim = world.random.choice(members)
    search, database, worker = victim.search_link, victim.database_link, victim.process
    entity = world.random.choice(list(world.config.direct.entity))
    lose = world.random.random() < 0.5
    return [
        (search.cut, search.heal),
        (search.hold, partial(search.heal, lose_held_bytes=lose)),
        (search.hold_replies, partial(search.heal, lose_held_bytes=lose)),
        (partial(search.delay, world.random.choice([0.05, 0.3, 1.5])), search.heal),
        (database.cut, database.heal),
        (database.hold, partial(database.heal, lose_held_bytes=lose)),
        (database.hold_replies, partial(database.heal, lose_held_bytes=lose)),
        (worker.kill, worker.start),
        (worker.pause, worker.resume),
        (world.lock.kill_connection, lambda: None),
        (partial(world.engine.block_writes, entity), partial(world.engine.allow_writes, entity)),
    ]
