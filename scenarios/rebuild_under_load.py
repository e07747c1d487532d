from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.harness.world import World
from toolkit.harness.world.processes import Process
from toolkit.harness.world.reader import watching_the_alias

STEPS = ["creating", "filling", "restoring", "verifying", "swapping", "finishing"]


def run(world: World) -> None:
    """Under writes and reads, a rebuild is killed at each step, loses its poller and a reply, and is undone."""
    for step in STEPS:
        with load(world, f"kill the rebuild while {step}"):
            rebuild_until(world, step).kill()
        world.expect_converged()
    for story in (lose_the_reply, lose_the_poller, meet_an_older_poller_and_roll_back):
        story(world)
        world.expect_converged()


def lose_the_reply(world: World) -> None:
    entity = world.workload.entity
    with load(world, "lose the swap's reply"):
        before = world.engine.index_behind_alias(entity)
        rebuild = rebuild_until(world, "swapping", "POST /_aliases")
        world.search_link.hold_replies()
        rebuild.resume()
        world.wait_for_fault(
            "the swap landed unanswered", lambda: world.engine.index_behind_alias(entity) != before
        )
        # Or it might use up its few looks at the alias in the moment for which the link is cut.
        rebuild.pause()
        world.search_link.heal(lose_held_bytes=True)
        rebuild.resume()
        world.expect_exit(rebuild, 0)
        world.require("the rebuild missed the reply", rebuild.has_announced("rebuild.swap-reply-lost"))


def lose_the_poller(world: World) -> None:
    with load(world, "kill the poller midway"):
        rebuild = rebuild_until(world, "filling")
        world.worker.kill()
        world.let_writes_pass(10)
        rebuild.resume()
        world.worker.start()
        world.expect_exit(rebuild, 0)


def meet_an_older_poller_and_roll_back(world: World) -> None:
    entity = world.workload.entity
    before = world.engine.index_behind_alias(entity)
    # What an older poller leaves just before the swap is replayed just after it, so a document may step back.
    with world.monitor.starting_over(), load(world, "rebuild beside a poller with an older definition"):
        fields = world.config.settings["entity"][entity].get("fields", [])
        world.config.change({"entity": {entity: {"fields": fields + fields[:1]}}})
        world.run("rebuild", "--entity", entity)
    # The poller takes up the new definition with its next row, and must have it before the next swap.
    world.outbox.add(entity, list(world.workload.edit()))
    world.expect_converged()

    with load(world, "roll back"):
        world.run("rebuild", "--entity", entity, "--rollback")
    world.check("the alias returns to the previous index", world.engine.index_behind_alias(entity) == before)


@contextmanager
def load(world: World, story: str) -> Iterator[None]:
    world.step(story)
    with watching_the_alias(world, world.workload.entity), world.random_writes():
        yield


def rebuild_until(world: World, step: str, *requests: str) -> Process:
    """A paused rebuild, which writes have overtaken."""
    rebuild = world.run_until([f"rebuild.{step}", *requests], "rebuild", "--entity", world.workload.entity)
    world.let_writes_pass(10)
    return rebuild
