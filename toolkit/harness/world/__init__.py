"""What a scenario acts on: one fresh database and set of indexes, a worker, and the ways to hurt them."""

from toolkit.harness.world.needs import Needs
from toolkit.harness.world.options import Options
from toolkit.harness.world.world import World

__all__ = ["Needs", "Options", "World"]
