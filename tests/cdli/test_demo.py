"""`toolkit demo`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from tests.cdli.support import INDEXES, SAMPLE
from tests.stack.support import descendants, needs_proc, running
from tests.support.project import TOOLKIT
from tests.support.waiting import wait_until
from toolkit.cli import make_app
from toolkit.harness.sample import Sample, demo
from toolkit.harness.stack import tethered

UNSEEN_CHANGE = """
size = 30
seed = 1
show = ["cdli_id"]

[[change]]
title = "TRUNCATE fires no trigger"
sql = "TRUNCATE chemical_data"
search = "has_chemical_data:true"
count = "SELECT COUNT(*) FROM chemical_data"
"""


@needs_proc
@pytest.mark.slow
def test_the_story_arrives_and_keep_stays_up_until_ctrl_c(project, pytestconfig):
    inherited = {
        "TOOLKIT_CONFIG": "absent.toml",
        "TOOLKIT_DATABASE_URL": project.database_url,
        "TOOLKIT_SEARCH_URL": project.search_url,
    }
    command = [
        *TOOLKIT,
        "demo",
        "--keep",
        "--json",
        "--stack",
        "local",
        "--database",
        pytestconfig.getoption("database"),
    ]
    with tethered(command, env=os.environ | inherited, stdout=subprocess.PIPE) as process:
        report = json.loads(process.stdout.readline())
        edit, rename, delete = report["changes"]
        assert report["arrived"]
        assert edit["hits"][0]["designation"] == "Letter about a lost ox"
        assert rename["found"] > 100 and rename["hits"][0]["region"] == "Land of Reeds"
        assert (delete["before"], delete["found"]) == (1, 0)

        assert project.sql("SHOW TABLES") == []
        assert project.http("GET", "/artifacts")["status"] == 404
        kept = os.environ | report["settings"]
        assert "Another poller" in project.run("poll", "--once", env=kept, expect=3).stderr

        children = descendants(process.pid)
        assert len(children) >= 3
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
        assert process.stdout.read() == b""
        wait_until(lambda: not running(children), "the demo's processes to end")


@pytest.mark.slow
def test_a_change_that_does_not_arrive_fails_it(project, monkeypatch, request):
    directory = shutil.copytree(SAMPLE.directory, project.directory / "profile")
    (directory / "demo.toml").write_text(UNSEEN_CHANGE)
    monkeypatch.setattr("toolkit.harness.sample.bundled_sample", lambda: Sample(directory))
    monkeypatch.setattr("toolkit.harness.stack.start_stack", lambda *_: nullcontext(project.stack))
    monkeypatch.setattr(demo, "PATIENCE_SECONDS", 0.5)
    request.addfinalizer(lambda: project.stack.database.drop_database(demo.DATABASE))
    request.addfinalizer(lambda: project.http("DELETE", "/" + ",".join(f"{index}_v1" for index in INDEXES)))
    result = CliRunner().invoke(make_app("demo"), ["demo"])
    assert "NOT the expected 0" in result.stdout
    assert result.exit_code == 1


def test_without_the_harness_extra_it_says_what_to_install():
    script = "import sys; sys.modules['filelock'] = None; from toolkit.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "demo"], capture_output=True, text=True)
    assert done.returncode == 3
    assert "pip install '.[harness]'" in done.stderr
