"""The command line. Each module in commands/ is one command: it parses, calls and renders.

Those modules import the rest of the toolkit inside their functions, so that `--help` is quick.
"""

import io
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from toolkit.cli import commands
from toolkit.cli.help import CommandsByJob, PlainArguments, example_of
from toolkit.cli.output import note
from toolkit.errors import ToolkitError, describe
from toolkit.runtime import exit_without_teardown, relax_garbage_collection


def make_app(asked: str | None = None) -> typer.Typer:
    """With only the command that was asked for, if there is such a command."""
    app = typer.Typer(
        cls=CommandsByJob,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    names = [module.name for module in iter_modules(commands.__path__)]
    for name in [asked] if asked in names else names:
        app.command(name, cls=PlainArguments, epilog=f"Example: {example_of(name)}")(
            import_module(f"{commands.__name__}.{name}").command
        )
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("toolkit", version("reindex-toolkit"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """Keep a search index equal to a SQL database, and prove it."""


@exit_without_teardown()
def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results hold stored text in any script, whatever the locale is.
        sys.stdout.reconfigure(encoding="utf-8")
    relax_garbage_collection()
    try:
        make_app(next(iter(sys.argv[1:]), None))(prog_name="toolkit")
    except Exception as error:
        if os.environ.get("TOOLKIT_DEBUG"):
            raise
        is_expected = isinstance(error, ToolkitError)
        advice = "" if is_expected else "\nThis is a fault in the toolkit. TOOLKIT_DEBUG=1 shows where."
        note(f"Error: {describe(error)}{advice}")
        sys.exit(getattr(error, "exit_code", ToolkitError.exit_code))
