import typer

from toolkit.cli.options import ConfigOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, say
from toolkit.terminal import one_line

_EXIT_CODES = {"ok": 0, "warning": 0, "problem": 1, "unreachable": 3}


def command(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Check the whole set-up, and say how to fix what is wrong."""
    from toolkit.operations.doctor import examine

    checks = []
    for check in examine(open_deployment(config)):
        checks.append(check)
        if not as_json:
            say(f"{check.verdict:<12}{check.name}: {one_line(check.detail)}")
            if check.fix:
                say(f"{'':<12}Fix: {one_line(check.fix)}")
    exit_code = max(_EXIT_CODES[check.verdict] for check in checks)
    if as_json:
        print_json({"healthy": exit_code == 0, "checks": checks})
    raise typer.Exit(exit_code)
