import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolkit.errors import ToolkitError
from toolkit.harness.stack.cache import cached


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_interrupted_install_is_redone_from_nothing():
    def interrupted(target):
        (target / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("program", interrupted)
    target = cached("program", lambda target: (target / "whole").touch())
    assert (target / "whole").exists()
    assert not (target / "half").exists()


def test_a_second_caller_waits_for_the_install_under_way(capsys):
    started, finish = threading.Event(), threading.Event()

    def slow(_target):
        started.set()
        finish.wait(60)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(cached, "program", slow)
        assert started.wait(60)
        second = pool.submit(cached, "program", lambda _target: pytest.fail("installed twice"))
        with pytest.raises(TimeoutError):
            second.result(0.2)
        finish.set()
        assert first.result() == second.result()
    assert capsys.readouterr().err.count("Downloading program") == 1


def test_an_unusable_cache_names_the_setting(cache):
    cache.write_text("a file, not a directory")
    with pytest.raises(ToolkitError, match="TOOLKIT_CACHE_DIR"):
        cached("program", lambda _target: None)
