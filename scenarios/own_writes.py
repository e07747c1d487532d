from toolkit.harness.checker.history import Inconclusive
from toolkit.harness.world import Needs, World
from toolkit.harness.world.blame import Blame
from toolkit.harness.world.gate import Gate

NEEDS = Needs(users_writer=True)


def run(world: World) -> None:
    """With no triggers, your program (--writer) writes, and each table whose changes it did not signal is named."""
    gate = Gate(world.connections.new(), longest_wait=world.patience)
    blame = Blame(world, gate)
    writer = world.commands.process("writer", world.options.writer or (), direct=True)
    world.step("run the writer")
    writer.start()
    while writer.exit_code is None:
        if not world.allow_for_startup(lambda: writer.exit_code is not None or gate.is_program_waiting()):
            raise Inconclusive(f"The writer neither writes nor ends. {writer.last_words}")
        blame.check_writes()
        gate.let_one_statement_pass()
    blame.check_writes(is_last=True)

    world.history.coverage.append(blame.coverage())
    for table in sorted(blame.changed_documents | blame.unsignalled.keys()):
        harms = "; ".join(blame.unsignalled.get(table, {}).values())
        world.history.record_check(f"changes to {table} are signalled", not harms, harms)
    if writer.exit_code:
        raise Inconclusive(f"The writer exited {writer.exit_code}. {writer.last_words}")
    if not blame.changed_documents:
        raise Inconclusive(
            "The writer changed no document. It must write to the database at TOOLKIT_DATABASE_URL."
        )
    world.expect_converged()
