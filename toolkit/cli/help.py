"""The commands by job, each with an example."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

EXAMPLES = {
    "Set up": {
        "scaffold": "products > toolkit.toml",
        "init": "--triggers",
        "backfill": "--workers 2",
        "doctor": "",
    },
    "Keep in step": {
        "poll": "--metrics-port 9464",
        "enqueue": "--cascade brands 7",
        "wait": "--timeout 2m",
        "pause": "--entity product",
        "resume": "--entity product",
    },
    "Look": {"status": "--serve 8080", "search": "'name:kettle'", "explain": "42"},
    "Mend": {
        "reconcile": "--repair",
        "deadletters": "--retry",
        "rebuild": "--entity product",
        "prune": "--older-than 1h",
    },
    "Try on throwaway servers": {"demo": "--keep", "scenario": "killed-worker"},
}


def example_of(name: str) -> str:
    (arguments,) = (commands[name] for commands in EXAMPLES.values() if name in commands)
    return f"toolkit {name} {arguments}".rstrip()


class CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in EXAMPLES.items():
            with formatter.section(job):
                for name in names:
                    summary = (self.commands[name].help or "").partition("\n")[0]
                    formatter.write(f"  {name:<13}{summary}\n{'':<17}{example_of(name)}\n")


class PlainArguments(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Typer would show an argument's Python type beside its name."""
        arguments, options = [], []
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                arguments.append((str(parameter.metavar), parameter.help or ""))
            elif record := parameter.get_help_record(ctx):
                options.append(record)
        for title, records in (("Arguments", arguments), ("Options", options)):
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
