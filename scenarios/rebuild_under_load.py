from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from toolkit.harness.world import World
from toolkit.harness.world.processes import Process
from toolkit.harness.world.reader import watching_the_alias

STEPS = ["creating", "filling", "restoring", "verifying", "swapping", "finishing"]
TRIES = 8
SHORT_DELAY, LONG_DELAY = 0.06, 0.4


def run(world: World) -> None:
    """Under writes and reads, a rebuild is killed at each step, loses its poller and a reply, and is undone."""
    entity = world.workload.entity
    for step in STEPS:
        with load(world, f"kill the rebuild while {step}"):
            insist(world, f"the rebuild died while {step}", partial(kill_at, world, step))
    with load(world, "lose the swap's reply"):
        insist(world, "the swap's reply was lost", partial(lose_the_reply, world))
    with load(world, "kill the poller midway"):
        rebuild = start_until(world, "filling")
        world.worker.kill()
        world.search_link.heal()
        world.worker.start()
        expect_success(world, rebuild)
    # What an older poller leaves just before the swap is replayed just after it, so a document may step back.
    with (
        world.monitor.starting_over(),
        load(world, "rebuild beside a poller with an older definition", False),
    ):
        fields = world.config.settings["entity"][entity].get("fields", [])
        world.config.change({"entity": {entity: {"fields": fields + fields[:1]}}})
        before = world.engine.index_behind_alias(entity)
        world.run("rebuild", "--entity", entity)
    world.expect_converged()
    with load(world, "roll back"):
        world.run("rebuild", "--entity", entity, "--rollback")
        world.check(
            "the alias returns to the previous index", world.engine.index_behind_alias(entity) == before
        )


@contextmanager
def load(world: World, story: str, then_converge: bool = True) -> Iterator[None]:
    world.step(story)
    with watching_the_alias(world, world.workload.entity), world.random_writes():
        yield
    if then_converge:
        world.expect_converged(dead_letters=0, attempts_spent=0)


def insist(world: World, evidence: str, attempt: Callable[[], bool]) -> None:
    """A step can be over before a busy machine lets the fault in."""
    world.require(evidence, any(attempt() for _ in range(TRIES)))


def reached(rebuild: Process) -> int:
    log = rebuild.log
    return max((number for number, step in enumerate(STEPS) if f": {step} " in log), default=-1)


def start_until(world: World, step: str) -> Process:
    """Slow replies from the step before make this one long enough to catch."""
    rebuild = world.start("rebuild", "--entity", world.workload.entity)
    number = STEPS.index(step)
    world.comes_true(lambda: reached(rebuild) >= number - 1 or rebuild.exit_code is not None)
    world.search_link.delay(LONG_DELAY if step == "finishing" else SHORT_DELAY)
    world.comes_true(lambda: reached(rebuild) >= number or rebuild.exit_code is not None)
    world.check(f"the rebuild gets as far as {step}", reached(rebuild) >= number, rebuild.last_words)
    return rebuild


def kill_at(world: World, step: str) -> bool:
    rebuild = start_until(world, step)
    was_running = rebuild.exit_code is None
    rebuild.kill()
    world.search_link.heal()
    return was_running and STEPS[reached(rebuild)] == step


def lose_the_reply(world: World) -> bool:
    behind_alias = partial(world.engine.index_behind_alias, world.workload.entity)
    before = behind_alias()
    rebuild = start_until(world, "swapping")
    world.search_link.delay(LONG_DELAY)
    world.wait_until("the swap lands", lambda: behind_alias() != before)
    world.search_link.heal(lose_held_bytes=True)
    world.wait_until("the rebuild ends", lambda: rebuild.exit_code is not None)
    if "The swap was made, though its reply was lost" not in rebuild.log:
        # The cut came after the reply, and may have ended the rebuild in its last step instead.
        return False
    expect_success(world, rebuild)
    return True


def expect_success(world: World, rebuild: Process) -> None:
    world.wait_until("the rebuild ends", lambda: rebuild.exit_code is not None)
    world.check("the rebuild succeeds", rebuild.exit_code == 0, rebuild.last_words)
