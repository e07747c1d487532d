import json
from collections import defaultdict
from collections.abc import Callable

from toolkit.harness.checker.history import Coverage
from toolkit.harness.workload.probes import Probe
from toolkit.harness.workload.writer import Refused
from toolkit.harness.world import Needs, World

NEEDS = Needs(cascade_width=1100)
WRITES = (Probe.insert, Probe.edit, Probe.move, Probe.delete)
REACHED = "yes"


def run(world: World) -> None:
    """An insert, an edit, a move and a delete by every route of every tree, and a cascade of over 1,000 documents."""
    probes = world.workload.probes()
    outcomes: dict[Probe, list[str]] = {probe: [] for probe in probes}
    try:
        # The queue drains between two rounds, so that a later write cannot make up for one that was missed.
        stopped = write_by(world, probes, Probe.prepare)
        world.expect_converged()
        for write in WRITES:
            before = dict(world.compared)
            refused = stopped | write_by(world, [probe for probe in probes if probe not in stopped], write)
            world.expect_converged()
            for probe in probes:
                earlier, later = before[probe.route.entity], world.compared[probe.route.entity]
                shows = any(earlier.get(each) != later.get(each) for each in probe.documents)
                outcomes[probe].append(refused.get(probe) or (REACHED if shows else "it changes no document"))
            if write is Probe.insert:
                stopped = refused
        if world.workload.has_related_rows:
            world.workload.edit_related()
            world.expect_converged()
        signal_lazily(world)
    finally:
        world.history.coverage.append(coverage(world, outcomes))


def write_by(world: World, probes: list[Probe], write: Callable[[Probe], None]) -> dict[Probe, str]:
    """Returns why the schema refused each that it did."""
    world.history.record("write", f"{write.__name__}, by {len(probes)} routes")
    refused = {}
    for probe in probes:
        try:
            with world.workload.transaction():
                write(probe)
        except Refused as refusal:
            refused[probe] = str(refusal)
    return refused


def signal_lazily(world: World) -> None:
    """An application may name a document's own row as it names any other, which no trigger does."""
    entity = world.workload.entity
    declared = world.config.direct.entity[entity]
    (document,) = world.workload.edit()
    world.expect_drained()
    is_named_by_its_id = not declared.key and ":" not in document
    if is_named_by_its_id:
        metadata = json.dumps({"entity_id": document, "op": "update", "table": declared.table})
        event_type = f"cascade_{declared.table}"[:50]
        with world.outbox.rewriting(entity, event_type=event_type, entity_ids="[]", metadata=metadata):
            edit = world.workload.edit([document])
        world.expect_arrival(edit, "a lazy cascade from the root table arrives")
        world.expect_converged()


def coverage(world: World, outcomes: dict[Probe, list[str]]) -> Coverage:
    rows, gaps = [], []
    for probe, reached in outcomes.items():
        cells = [REACHED if outcome == REACHED else "no" for outcome in reached]
        rows.append(
            [probe.route.name, probe.route.parts[-1].table.name, *cells, *[""] * (len(WRITES) - len(cells))]
        )
        missed = defaultdict(list)
        for write, outcome in zip(WRITES, reached, strict=False):
            if outcome != REACHED:
                missed[outcome].append(write.__name__)
        gaps += [f"{probe.route.name} ({', '.join(writes)}): {reason}" for reason, writes in missed.items()]
    if not world.workload.has_related_rows or len(world.workload.shared_row.ids) < NEEDS.cascade_width:
        gaps.append(
            "a cascade of over 1,000 documents: no related row that takes a stamp can be shared so widely"
        )
    return Coverage("Routes", ["Route", "Table", "Insert", "Edit", "Move", "Delete"], rows, gaps)
