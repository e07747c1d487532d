"""The commands by job, each with an example."""

from typing import Any

from typer.core import TyperGroup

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
