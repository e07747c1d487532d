"""Interpreter settings for the toolkit's own processes. An application that imports it keeps its own."""

import atexit
import gc


def relax_garbage_collection() -> None:
    """A batch is tens of thousands of containers with no cycle among them; by default each is scanned often."""
    gc.set_threshold(100_000)
    # Nor is there any gain in the collections that Python runs while it exits.
    atexit.register(gc.freeze)
