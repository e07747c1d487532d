"""What the commands print, as a person at an 80-column terminal reads it."""

import json
import logging
import os
import pty
import re
import shlex
import subprocess
import termios
from contextlib import suppress
from pkgutil import iter_modules

import pytest

from tests.support.shop import SHOP_CONFIG
from toolkit.cli import commands
from toolkit.cli.help import example_of
from toolkit.harness import TOOLKIT
from toolkit.harness.sample import bundled_sample
from toolkit.poller.activity import Activity

COMMANDS = [module.name for module in iter_modules(commands.__path__)]
ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def on_a_terminal(project, command, columns=80):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    shown = b""
    with subprocess.Popen(
        [*TOOLKIT, *shlex.split(command)],
        cwd=project.directory,
        env=environment,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    text = ESCAPES.sub("", shown.decode()).replace("\r\n", "\n").replace("\r", "\n")
    assert "fault in the toolkit" not in text
    return text


@pytest.mark.slow
def test_no_command_breaks_a_word_on_the_cdli_profile(project):
    sample = bundled_sample()
    sample.load(project.stack.database, project.name, 60, seed=1)
    entities = sample.config_path.read_text().partition("[entity.")[2].replace('index = "', 'index = "$')
    top = f'base_dir = "{sample.directory}"\ndefault_entity = "artifact"'
    project.configure(f"[entity.{entities}", top=top, poller="retry_delays = []")

    def check(command, *, is_repeatable=False):
        narrow = on_a_terminal(project, command)
        assert [line for line in narrow.split("\n") if len(line) > 80 and len(line.split()) > 1] == [], (
            command
        )
        if is_repeatable:
            wide = on_a_terminal(project, command, columns=5000)
            words = [set(re.findall(r"[^\W\d]{3,}", text)) for text in (narrow, wide)]
            assert words[0] == words[1], narrow
        return narrow

    for command in ("status", "init", "backfill"):
        check(command)
    project.sql("UPDATE publications SET title = 'A title that no signal has announced to anyone'")
    project.signal("artifact", ["not the id of any artifact in the catalogue"])
    for command in ("enqueue --entity period 1", "poll --drain", "pause", "wait", "resume", "prune"):
        check(command)
    holder = next(key for key, each in project.documents("artifacts").items() if each["publications"])
    assert "publications[0]." in check(f"explain {holder}", is_repeatable=True)
    for command in (
        "status",
        "deadletters",
        "deadletters --rows",
        "reconcile",
        "search clay",
        "scenario --list",
    ):
        check(command, is_repeatable=True)
    for command in ("doctor", "rebuild --entity period", "deadletters --retry", "--help"):
        check(command)
    for name in COMMANDS:
        shown = check(f"{name} --help")
        assert example_of(name) in shown
        assert not re.search(r"<\w", shown), shown


def test_help_lists_every_command_whole_with_an_example(project):
    shown = project.run("--help").stdout
    assert all(example_of(name) in shown for name in COMMANDS)
    assert "...\n" not in shown.partition("Options")[2]


def test_the_shell_completes_commands_and_options(project):
    def complete(words):
        asked = {
            "_TOOLKIT_COMPLETE": "complete_bash",
            "COMP_WORDS": words,
            "COMP_CWORD": str(words.count(" ")),
        }
        return project.run(env=os.environ | asked).stdout.split()

    assert complete("toolkit dead") == ["deadletters"]
    assert complete("toolkit status --se") == ["--serve"]


def test_status_does_not_say_healthy_with_no_poller(shop):
    shop.backfill()
    shown = shop.run("status").stdout
    assert "Poller: not running" in shown
    assert "Healthy" not in shown


def test_explain_names_the_item_that_differs(shop):
    shop.backfill()
    shop.sql("UPDATE categories SET name = 'Beans' WHERE id = 4")
    shop.sql("INSERT INTO reviews VALUES (0, 1, 2, 1)")
    assert shop.run_json("explain", "1", "--entity", "product", expect=1)["differences"] == [
        {"field": "reviews[0]", "built": {"stars": 2}},
        {"field": "categories[1].name", "built": "Beans", "indexed": "Coffee"},
    ]


def test_retrying_a_row_that_is_no_dead_letter_says_so(shop):
    assert "no row 999" in shop.run("deadletters", "--retry", "--id", 999, expect=2).stderr
    row_id = shop.signal("product", [1])
    assert "it is pending" in shop.run("deadletters", "--retry", "--id", row_id, expect=2).stderr


def test_a_minute_is_logged_only_if_something_was_done_in_it(caplog):
    caplog.set_level(logging.INFO)
    activity = Activity()
    for documents in (3, 0, 2):
        activity.add(cycles=5)
        activity.add_documents("product", documents, 0)
        activity.log_latest()
    assert [re.search(r"Indexed (\d)", message)[1] for message in caplog.messages] == ["3", "2"]


def test_the_last_hour_counts_every_pollers_documents(shop):
    shop.configure(SHOP_CONFIG)
    for ids in ([1, 2], [3]):
        shop.signal("product", ids)
        shop.drain()
    status = json.loads(shop.run("status", "--json", expect=None).stdout)
    assert sum(step["documents"] for step in status["entities"]["product"]["last_hour"]) == 3
