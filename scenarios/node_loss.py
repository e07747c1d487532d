from toolkit.harness.world import Needs, World

NEEDS = Needs(servers="clustered")


def run(world: World) -> None:
    """Of three OpenSearch nodes, the one with the primary shard is killed while a batch is on its way."""
    world.engine.change_settings({"index.number_of_replicas": 1})
    world.servers.wait_for_shards(with_replicas=True)
    world.expect_arrival(world.workload.edit(documents=10), "an edit arrives with all three nodes")

    stall = world.stall_on_edit(documents=20)
    node = world.engine.node_with_primary(stall.edit.entity)
    world.servers.kill_node(node)
    stall.lift()
    newer = world.workload.edit(list(stall.edit)[::2])
    world.wait_for_fault(
        "another node took the primary over",
        lambda: world.engine.node_with_primary(newer.entity) not in (node, ""),
    )
    world.servers.wait_for_shards()
    world.expect_arrival(newer, "edits arrive with two nodes")
    with world.random_writes():
        world.let_writes_pass(30)
    world.expect_converged(dead_letters=0, attempts_spent=0)
    world.expect_status(healthy=True)
