"""What a scenario's file may ask for, as `NEEDS`."""

from dataclasses import dataclass

from toolkit.harness.stack.arrangements import Kind


@dataclass(frozen=True)
class Needs:
    servers: Kind = "shared"
    cascade_width: int = 0
    """Grow the data, where the schema allows, until one related row shows in this many documents."""
    users_writer: bool = False
    """The user's program does the writing and the signalling. There are no triggers, and the data is left as loaded."""
    shared_workers: bool = False
    """The worker must take `--shared`. One of the user's own may not, so `--all` then leaves the scenario out."""
