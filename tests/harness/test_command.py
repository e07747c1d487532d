"""`toolkit scenario` as a process, with servers of its own."""

import json
import os
import select
import signal
import socket
import subprocess

import pytest

from tests.stack.support import descendants, needs_proc, running
from tests.support.project import TOOLKIT
from tests.support.waiting import wait_until
from toolkit.harness.stack import tethered

# It stops at a known point, with the worker paused: the hardest state to clean up after.
WAITS_FOR_ITS_CUE = """
from pathlib import Path
world.run("reconcile", direct=True)
world.worker.pause()
world.require("the worker is paused", True)
Path("paused").touch()
world.comes_true(Path("cue").exists, 300)
world.worker.resume()
world.workload.edit()
world.expect_converged(dead_letters=int(Path("cue").read_text() == "fail"))
"""


def scenario(directory, *arguments):
    return subprocess.run([*TOOLKIT, "scenario", *arguments], cwd=directory, capture_output=True, text=True)


@needs_proc
@pytest.mark.parametrize(
    ("ending", "exit_code"), [("pass", 0), ("fail", 1), ("SIGINT", 130), ("SIGKILL", -9)]
)
@pytest.mark.slow
def test_it_uses_only_its_own_servers_and_leaves_none_behind(user_files, story, ending, exit_code):
    with socket.create_server(("127.0.0.1", 0)) as users_server:
        address = f"127.0.0.1:{users_server.getsockname()[1]}"
        database_url, search_url = f"mysql://shop:hunter2@{address}/shop", f"http://{address}"
        config = user_files / "toolkit.toml"
        config.write_text(
            f'[database]\nurl = "{database_url}"\npassword_env = "NOT_SET"\nca_file = "absent.pem"\ntls = true\n'
            f'[search]\nurl = "{search_url}"\npassword_file = "absent"\n{config.read_text()}'
        )
        options = "--stack local --config toolkit.toml --load dump.sql --json --seed 5 --report out --junit out/j.xml"
        with tethered(
            [*TOOLKIT, "scenario", story(WAITS_FOR_ITS_CUE), *options.split()],
            cwd=user_files,
            env=os.environ | {"TOOLKIT_DATABASE_URL": database_url, "TOOLKIT_SEARCH_URL": search_url},
            stdout=subprocess.PIPE,
            # A shell starts background jobs with SIGINT ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as runner:
            wait_until(lambda: (user_files / "paused").exists() or runner.poll() is not None, timeout=300)
            started = descendants(runner.pid)
            assert len(running(started)) >= 4
            if ending.startswith("SIG"):
                runner.send_signal(signal.Signals[ending])
            else:
                (user_files / "draft").write_text(ending)
                (user_files / "draft").rename(user_files / "cue")
            output = runner.stdout.read()
            assert runner.wait() == exit_code
            wait_until(lambda: not running(started), "every server and worker to end")
        assert select.select([users_server], [], [], 0)[0] == []

    if not ending.startswith("SIG"):
        (result,) = json.loads(output)["scenarios"]
        assert (result["name"], result["verdict"], result["seed"]) == ("my-story", f"{ending}ed", 5)
        written = {path.name: path.read_text() for path in (user_files / "out").rglob("*.*")}
        assert {"index.html", "j.xml", "history.json", "worker.log"} <= written.keys()
        assert "hunter2" not in str(written)


def test_list(tmp_path):
    listed = json.loads(scenario(tmp_path, "--list", "--json").stdout)["scenarios"]
    assert "killed-worker" in [each["name"] for each in listed] and all(each["summary"] for each in listed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--all"),
        ("kiled-worker", "Did you mean 'killed-worker'"),
        ("absent.py", "Cannot load the scenario"),
        ("chaos --config toolkit.toml", "needs --load"),
        ("chaos --load absent.sql", "Cannot read absent.sql"),
        ("own-writes", "go together"),
        ("chaos --writer true", "go together"),
        ("own-writes --writer no-such-program", "no program 'no-such-program'"),
        ("chaos --stack dokcer", "Did you mean 'docker'"),
        ("chaos --report dump.sql", "Cannot write to dump.sql"),
    ],
)
def test_a_mistake_is_reported_before_any_server_starts(user_files, arguments, message):
    done = scenario(user_files, *arguments.split())
    assert done.returncode == 2 and message in done.stderr and "Starting" not in done.stderr
