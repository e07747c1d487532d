import random
import shlex
import shutil
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from toolkit.cli.extras import DatabaseOption, StackOption, needs_harness
from toolkit.cli.options import JsonOption
from toolkit.cli.output import note, print_json, print_table, say
from toolkit.errors import ConfigError

_JOBS_FOR_ALL = 3


@needs_harness("scenario")
def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Bundled scenarios, or paths of your own.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Run every bundled scenario.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="List the bundled scenarios.")] = False,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="Your own config. Its URLs are never used."),
    ] = None,
    load: Annotated[
        list[Path] | None, typer.Option(metavar="DUMP", help="SQL that fills your tables; repeatable.")
    ] = None,
    worker: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Your own worker, in place of `toolkit poll`.")
    ] = None,
    writer: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Your own program, whose signals `own-writes` checks."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Decides data, writes and faults. Default: random.")
    ] = None,
    repeat: Annotated[
        int, typer.Option(metavar="N", min=1, help="Run each this many times, with the next seed each time.")
    ] = 1,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=8, help="Scenarios at a time. Default: 1, or 3 with --all."),
    ] = None,
    duration: Annotated[str, typer.Option(metavar="TIME", help="How long `chaos` injects faults.")] = "15s",
    patience: Annotated[
        str, typer.Option(metavar="TIME", help="How long to wait for something that should happen.")
    ] = "60s",
    stack: StackOption = "auto",
    database: DatabaseOption = "auto",
    engine: Annotated[
        str | None, typer.Option(metavar="KIND", help="opensearch (the default) or elasticsearch.")
    ] = None,
    search_version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="OpenSearch 3.5 (the default) or 2.19.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write index.html, histories and logs here.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Replay failures on throwaway servers, and check the promises."""
    from toolkit.config import config_path, parse_duration
    from toolkit.harness.report.display import Progress
    from toolkit.harness.report.junit import write_junit
    from toolkit.harness.report.page import write_report
    from toolkit.harness.report.run import Run
    from toolkit.harness.running.catalogue import Scenario, bundled_scenarios, find_scenario
    from toolkit.harness.running.runner import Result, exit_code, run_scenario
    from toolkit.harness.running.side_by_side import side_by_side
    from toolkit.harness.stack import start_stack
    from toolkit.harness.subject.subjects import own_subject, sample_subject
    from toolkit.harness.world import Options

    if only_list:
        listed = [{"name": each.name, "summary": each.summary} for each in bundled_scenarios()]
        rows = [list(each.values()) for each in listed]
        print_json({"scenarios": listed}) if as_json else print_table(["scenario", "story"], rows)
        return
    if not (names or every):
        raise ConfigError("Name a scenario, or pass --all. `toolkit scenario --list` shows them.")
    if config and not load:
        raise ConfigError(
            "Scenarios never use your servers, so --config needs --load with a dump of your tables."
        )
    bundled = [each for each in bundled_scenarios() if writer or not each.needs.users_writer] if every else []
    bundled = [each for each in bundled if not (worker and each.needs.shared_workers)]
    scenarios = [*bundled, *map(find_scenario, names or [])]
    if any(each.needs.users_writer for each in scenarios) != (writer is not None):
        raise ConfigError(
            '`own-writes` and --writer go together: toolkit scenario own-writes --writer "COMMAND"'
        )
    subject = own_subject(config_path(config), load) if load else sample_subject()
    options = Options(
        _words("worker", worker), parse_duration(duration), parse_duration(patience), _words("writer", writer)
    )
    starting = start_stack(
        stack, subject.flavour if database == "auto" else database, search_version, engine=engine
    )
    _make_directories(report, junit)
    first_seed = random.randrange(1_000_000) if seed is None else seed
    plan = list(product(range(first_seed, first_seed + repeat), scenarios))

    if subject.database:
        # A server has only one database of that name.
        jobs = 1
    elif jobs is None:
        # The user's own worker or scenario may not expect a second copy of itself.
        jobs = _JOBS_FOR_ALL if every and not (worker or names) else 1

    note("Starting throwaway servers.")
    with starting as servers:
        # Now, so that building it is charged to no scenario.
        servers.proxy()
        run = Run(subject.description, worker or "toolkit poll", servers.parts)
        results: dict[int, Result] = {}

        def play(number: int, its_seed: int, scenario: Scenario) -> Result:
            with progress.watching(scenario, f"{number} of {len(plan)}") as history:
                return run_scenario(servers, subject, scenario, options, its_seed, history)

        plays = [partial(play, number, *each) for number, each in enumerate(plan, start=1)]
        try:
            with Progress() as progress:
                for place, result in side_by_side(plays, jobs):
                    results[place] = result
                    if not as_json:
                        progress.print_above(result)
        finally:
            # Also after Ctrl-C: what a long run has found so far is worth keeping.
            run.results = [results[place] for place in sorted(results)]
            if report:
                write_report(run, report)
            if junit:
                write_junit(run, junit)
    print_json(run.as_json()) if as_json else say(f"\n{run.tally}: {run.setting}.")
    if report:
        note(f"The report is {report / 'index.html'}")
    raise typer.Exit(exit_code(run.results))


def _words(role: str, command_line: str | None) -> list[str] | None:
    try:
        words = None if command_line is None else shlex.split(command_line)
    except ValueError as error:
        raise ConfigError(f"--{role} is not a command line: {error}.") from None
    if words == []:
        raise ConfigError(f"--{role} is empty. Give the command that starts your {role}.")
    if role == "writer" and words and not shutil.which(words[0]):
        raise ConfigError(f"--writer: there is no program {words[0]!r} to run. It is run without a shell.")
    return words


def _make_directories(report: Path | None, junit: Path | None) -> None:
    """Now, so that a wrong path does not cost a whole run."""
    try:
        if report:
            report.mkdir(parents=True, exist_ok=True)
        if junit:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(b"")
    except OSError as error:
        raise ConfigError(f"Cannot write to {error.filename}: {error.strerror}.") from None
