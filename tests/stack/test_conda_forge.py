"""py-rattler against a channel of one package."""

import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolkit.errors import ToolkitError
from toolkit.harness.stack import conda_forge

RECORD = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
ARCHIVE = "tool-1-0.tar.bz2"


class BusyAtFirst(SimpleHTTPRequestHandler):
    def send_head(self):
        if (self.command, self.path) in self.server.asked:
            return super().send_head()
        self.server.asked.add((self.command, self.path))
        self.send_response(503)
        self.end_headers()
        return None


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    files = {
        "package/info/index.json": json.dumps(RECORD),
        "package/info/files": "tool.txt",
        "package/tool.txt": "installed",
        "channel/noarch/repodata.json": json.dumps({"packages": {ARCHIVE: RECORD}}),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with tarfile.open(tmp_path / "channel/noarch" / ARCHIVE, "w:bz2") as archive:
        archive.add(tmp_path / "package", ".")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(BusyAtFirst, directory=tmp_path)) as server:
        server.asked = set()
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setattr(conda_forge, "CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        monkeypatch.setenv("TOOLKIT_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield
        server.shutdown()


def test_a_download_that_is_turned_away_once_is_tried_again(tmp_path):
    conda_forge.install_from_conda_forge(["tool"], tmp_path / "prefix")
    assert (tmp_path / "prefix/tool.txt").read_text() == "installed"


def test_a_package_that_the_channel_lacks_is_named(tmp_path):
    with pytest.raises(ToolkitError, match="No candidates were found for tool 2"):
        conda_forge.install_from_conda_forge(["tool 2.*"], tmp_path / "prefix")
