from collections.abc import Callable
from functools import partial

from toolkit.harness.world import World

SETTINGS = {"search": {"timeout": "1s"}}

Action = Callable[[], object]


def run(world: World) -> None:
    """Seeded random faults, one after another, under random writes to every table."""
    faults_that_bit = 0
    with world.random_writes():
        while world.history.now() < world.options.duration:
            inject, repair = world.random.choice(faults(world))
            inject()
            let_writes_pass(world, world.random.randint(5, 60))
            held_up = world.outbox.last_id()
            faults_that_bit += bool(world.outbox.backlog())
            repair()
            # Else five kills in a row could find the same rows claimed, and rightly park them.
            world.expect_drained(up_to=held_up)
    world.require(f"rows were waiting during {faults_that_bit} of the faults", faults_that_bit)
    world.expect_converged(dead_letters=0, attempts_spent=0)


def faults(world: World) -> list[tuple[Action, Action]]:
    search, database, worker = world.search_link, world.database_link, world.worker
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
        (partial(take_the_lock_away, world), lambda: None),
        (partial(world.engine.block_writes, entity), partial(world.engine.allow_writes, entity)),
    ]


def take_the_lock_away(world: World) -> None:
    world.comes_true(world.lock.holder)
    world.lock.kill_connection()


def let_writes_pass(world: World, count: int) -> None:
    target = world.workload.random_writes + count
    world.comes_true(lambda: world.workload.random_writes >= target)
