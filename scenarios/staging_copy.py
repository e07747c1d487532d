from toolkit.harness import TOOLKIT
from toolkit.harness.sql import query
from toolkit.harness.world import World
from toolkit.harness.world.migrations import staging_copy

COMMANDS = ["init", "backfill", "reconcile --repair --force", "rebuild --force"]
WAS_TRIED = "SELECT 1 FROM reindex_outbox WHERE id = %s AND (status = 'done' OR error IS NOT NULL)"


def run(world: World) -> None:
    """A copy of the database is run with production's config. Nothing that it does may reach production's indexes."""
    entity, rows = world.workload.entity, world.workload.root_rows()
    # The copy shares the lock's name, so its worker gets the lock only while production's is down.
    world.worker.kill()
    world.workload.edit(documents=20)
    indexes, documents = world.engine.index_names(), world.engine.documents(entity)

    with staging_copy(world) as (staging, url):
        query(staging, world.connections.flavour.phrases.empty_table.format(rows.table.sql))
        worker = world.commands.process("staging worker", world.options.worker_command, database_url=url)
        worker.start()
        row_id = world.outbox.last_id()
        world.require(
            "staging's worker tried its rows, or refused to start",
            world.allow_for_startup(
                lambda: worker.exit_code is not None or query(staging, WAS_TRIED, [row_id])
            ),
        )
        worker.close()
        world.check("staging's worker changes no document", world.engine.documents(entity) == documents)
        for command in COMMANDS:
            name, *options = command.split()
            process = world.commands.process(f"staging {name}", [*TOOLKIT, name, *options], database_url=url)
            process.start()
            world.expect_exit(process, 2)
            is_unharmed = (
                world.engine.index_names() == indexes and world.engine.documents(entity) == documents
            )
            world.check(f"staging's `{command}` changes no index", is_unharmed)

    world.worker.start()
    world.wait_until_working()
    world.expect_converged()
    world.expect_status(healthy=True)
