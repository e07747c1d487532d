"""What `demo` and `scenario` share. Their dependencies are not part of a plain install."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from toolkit.errors import ToolkitError

StackOption = Annotated[str, typer.Option(help="docker or local. auto is docker if an engine answers.")]
DatabaseOption = Annotated[str, typer.Option(help="mariadb or mysql. auto prefers MariaDB.")]


@contextmanager
def needs_harness(command: str) -> Iterator[None]:
    """Wrap the whole command in this: the harness imports some of its dependencies only when it uses them."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ToolkitError(
            f"`toolkit {command}` needs the harness extra ({error.name} is missing). "
            "Install it with: pip install 'reindex-toolkit[harness]'"
        ) from None
