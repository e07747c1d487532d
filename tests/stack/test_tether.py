import os
import signal
import subprocess
import sys

import pytest

from tests.stack.support import descendants, needs_proc, running, state
from tests.support.waiting import wait_until
from toolkit.harness.stack import scratch_directory, tethered

pytestmark = needs_proc

OWNER = """
import sys
from toolkit.harness.stack import tethered

with tethered(["sh", "-c", "sleep 600 & echo $$; wait"]):
    sys.stdin.read()
"""


def test_the_exit_code_is_the_commands_own():
    with tethered(["sh", "-c", "exit 7"]) as process:
        assert process.wait() == 7


def test_a_process_can_be_paused_resumed_and_killed_by_pid():
    with tethered(["sleep", "600"]) as process:
        os.kill(process.pid, signal.SIGSTOP)
        wait_until(lambda: state(process.pid) == "T")
        os.kill(process.pid, signal.SIGCONT)
        wait_until(lambda: state(process.pid) == "S")
        os.kill(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL


def test_leaving_the_block_ends_descendants_too():
    with tethered(["sh", "-c", "sleep 600 & echo $!; wait"], stdout=subprocess.PIPE) as process:
        family = [process.pid, int(process.stdout.readline())]
        assert running(family) == family
    wait_until(lambda: not running(family))


def test_a_missing_program_leaves_no_guard():
    before = descendants(os.getpid())
    with pytest.raises(FileNotFoundError), tethered(["no-such-program"]):
        pass
    assert set(descendants(os.getpid())) <= set(before)


def test_a_paused_process_and_its_child_end_with_a_killed_owner():
    with tethered([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        shell = int(owner.stdout.readline())
        family = descendants(owner.pid)
        assert descendants(shell)
        os.kill(shell, signal.SIGSTOP)
        wait_until(lambda: state(shell) == "T")
        owner.kill()
        wait_until(lambda: not running(family))


def test_a_scratch_directory_is_gone_when_its_block_ends():
    with scratch_directory("test") as scratch:
        (scratch.path / "file").write_text("content")
    assert not scratch.path.exists()
