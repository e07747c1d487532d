"""What a scenario acts on: one fresh database and set of indexes, a worker, and the ways to hurt them."""

from toolkit.harness.world.world import Options, World

__all__ = ["Options", "World"]
