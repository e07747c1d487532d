import random
import shlex
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from toolkit.cli.extras import DatabaseOption, StackOption, needs_harness
from toolkit.cli.options import JsonOption
from toolkit.cli.output import note, print_json, print_table, say
from toolkit.errors import ConfigError


@needs_harness("scenario")
def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Bundled scenarios, or paths of your own.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Run every bundled scenario.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="List the bundled scenarios.")] = False,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Your own config. Its URLs are never used.")
    ] = None,
    load: Annotated[
        list[Path] | None, typer.Option(metavar="DUMP", help="SQL that fills your tables; repeatable.")
    ] = None,
    worker: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Your own worker, in place of `toolkit poll`.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Decides data, writes and faults. Default: random.")
    ] = None,
    repeat: Annotated[
        int, typer.Option(min=1, help="Run each this many times, with the next seed each time.")
    ] = 1,
    duration: Annotated[str, typer.Option(metavar="TIME", help="How long `chaos` injects faults.")] = "15s",
    patience: Annotated[
        str, typer.Option(metavar="TIME", help="How long to wait for something that should happen.")
    ] = "60s",
    stack: StackOption = "auto",
    database: DatabaseOption = "auto",
    search_version: Annotated[str | None, typer.Option(help="OpenSearch 3.5 (the default) or 2.19.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write index.html, histories and logs here.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Replay failure modes on throwaway servers, and check the guarantees."""
    from toolkit.config import config_path, parse_duration
    from toolkit.harness.report.display import print_result, watched
    from toolkit.harness.report.junit import write_junit
    from toolkit.harness.report.page import write_report
    from toolkit.harness.report.run import Run
    from toolkit.harness.running.catalogue import bundled_scenarios, find_scenario
    from toolkit.harness.running.runner import exit_code, run_scenario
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
    scenarios = [*(bundled_scenarios() if every else []), *map(find_scenario, names or [])]
    subject = own_subject(config_path(config), load) if load else sample_subject()
    options = Options(_words(worker), parse_duration(duration), parse_duration(patience))
    starting = start_stack(stack, database, search_version)
    _make_directories(report, junit)
    first_seed = random.randrange(1_000_000) if seed is None else seed
    plan = list(product(range(first_seed, first_seed + repeat), scenarios))

    note("Starting throwaway servers.")
    with starting as servers:
        run = Run(subject.description, worker or "toolkit poll", servers.parts)
        try:
            for number, (its_seed, scenario) in enumerate(plan, start=1):
                with watched(scenario, f"{number} of {len(plan)}") as history:
                    run.results.append(run_scenario(servers, subject, scenario, options, its_seed, history))
                if not as_json:
                    print_result(run.results[-1])
        finally:
            # Also after Ctrl-C: what a long run has found so far is worth keeping.
            if report:
                write_report(run, report)
            if junit:
                write_junit(run, junit)
    print_json(run.as_json()) if as_json else say(f"\n{run.tally}: {run.setting}.")
    if report:
        note(f"The report is {report / 'index.html'}")
    raise typer.Exit(exit_code(run.results))


def _words(worker: str | None) -> list[str] | None:
    try:
        words = None if worker is None else shlex.split(worker)
    except ValueError as error:
        raise ConfigError(f"--worker is not a command line: {error}.") from None
    if words == []:
        raise ConfigError("--worker is empty. Give the command that starts your worker.")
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
