"""What `demo` and `scenario` share. Their dependencies are not part of a plain install."""

from contextlib import _GeneratorContextManager
from typing import Annotated

import typer

from toolkit.errors import needs_extra

StackOption = Annotated[
    str, typer.Option(metavar="KIND", help="docker or local. auto is docker if an engine answers.")
]
DatabaseOption = Annotated[
    str, typer.Option(metavar="KIND", help="mariadb, mysql or postgresql. auto prefers MariaDB.")
]


def needs_harness(command: str) -> _GeneratorContextManager[None]:
    """Wrap the whole command in this: the harness imports some of its dependencies only when it uses them."""
    return needs_extra("harness", f"`toolkit {command}`")
