"""Amazon's signatures and API keys, against a stub that checks them, and privileges on a real Elasticsearch."""

import hashlib
import hmac
import json
import os
import re
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote

import pytest
import yaml

from tests.support.project import Project
from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from tests.support.waiting import wait_until
from toolkit.config import SearchConfig
from toolkit.errors import ConfigError
from toolkit.harness.stack import Stack
from toolkit.harness.stack.local_search import launch_search
from toolkit.search.client import SearchClient

SIGNED = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d+/eu-west-1/es/aws4_request), SignedHeaders=(\S+), Signature=(\w+)"
)


class Domain(BaseHTTPRequestHandler):
    """It passes on only what is signed with the present key. The signature is worked out here, without botocore."""

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.is_signed(body):
            engine = HTTPConnection(self.server.engine.host, self.server.engine.port)
            engine.request(self.command, self.path, body or None, {"content-type": "application/json"})
            reply = engine.getresponse()
            status, text, product = reply.status, reply.read(), reply.getheader("x-elastic-product")
            engine.close()
        else:
            self.server.refusals += 1
            status, text, product = (
                403,
                b'{"message": "The security token included in the request is expired"}',
                None,
            )
        self.send_response(status)
        self.send_header("content-type", "application/json")
        if product:
            self.send_header("x-elastic-product", product)
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def is_signed(self, body):
        signed = SIGNED.fullmatch(self.headers.get("authorization", ""))
        if (
            not signed
            or signed[1] != self.server.key
            or self.headers["x-amz-security-token"] != f"token-{signed[1]}"
        ):
            return False
        key, scope, names, signature = signed.groups()
        path, _, query = self.path.partition("?")
        pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in parse_qsl(query))
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        request = [
            self.command,
            quote(path),
            "&".join(map("=".join, pairs)),
            headers,
            names,
            hashlib.sha256(body).hexdigest(),
        ]
        text = [
            "AWS4-HMAC-SHA256",
            self.headers["x-amz-date"],
            scope,
            hashlib.sha256("\n".join(request).encode()).hexdigest(),
        ]
        digest = f"AWS4secret-{key}".encode()
        for part in (*scope.split("/"), "\n".join(text)):
            digest = hmac.digest(digest, part.encode(), "sha256")
        return digest.hex() == signature

    def log_message(self, *_):
        pass


@pytest.fixture
def domain(shop, monkeypatch):
    for variable in [
        name for name in os.environ if name.startswith("AWS_") and name != "AWS_EC2_METADATA_DISABLED"
    ]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(shop.directory / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(shop.directory / "aws-credentials"))
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)
    with ThreadingHTTPServer(("127.0.0.1", 0), Domain) as server:
        server.engine, server.key, server.refusals = shop.stack.search, None, 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        shop.search_url = f"http://127.0.0.1:{server.server_port}"
        shop.configure(SHOP_CONFIG, search='aws_region = "eu-west-1"')
        yield server
        server.shutdown()


def write_whole(project, name, text):
    project.write("draft", text)
    (project.directory / "draft").replace(project.directory / name)


def issue_from_a_process(project, key):
    """They are about to expire, as a role's are when it is time to renew them."""
    expiry = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    issued = {
        "AccessKeyId": key,
        "SecretAccessKey": f"secret-{key}",
        "SessionToken": f"token-{key}",
        "Expiration": expiry,
    }
    write_whole(project, "issued.json", json.dumps({"Version": 1, **issued}))
    write_whole(
        project, "aws-config", f"[default]\ncredential_process = cat {project.directory}/issued.json\n"
    )


def issue_in_a_file(project, key):
    keys = f"aws_access_key_id = {key}\naws_secret_access_key = secret-{key}\naws_session_token = token-{key}"
    write_whole(project, "aws-credentials", f"[default]\n{keys}\n")


@pytest.mark.parametrize("issue", [issue_from_a_process, issue_in_a_file])
@pytest.mark.slow
def test_syncing_goes_on_across_a_rotation(shop, domain, issue):
    domain.key = "FIRST"
    issue(shop, "FIRST")
    for command in (["init", "--triggers"], ["rebuild"], ["reconcile"]):
        shop.run(*command)
    poller = shop.start_poller()
    shop.wait_for_status(shop.signal("product", [1]), "done")
    assert domain.refusals == 0

    domain.key = "SECOND"
    shop.sql("UPDATE products SET name = 'Urn'")
    poller.wait_for("poller.waiting", "product")
    assert "token included in the request is expired" in poller.log()
    issue(shop, "SECOND")

    wait_until(lambda: not shop.outbox("status <> 'done'"))
    assert not shop.outbox("retry_count > 0")
    shop.assert_in_step()


def test_with_no_credentials_it_says_so_and_looks_at_no_other_address(shop, domain):
    guard = (
        "import sys, toolkit.cli\n"
        "def watch(event, arguments):\n"
        "    if event == 'socket.getaddrinfo' and arguments[0] != '127.0.0.1':\n"
        "        sys.exit('It looked for ' + arguments[0])\n"
        "sys.addaudithook(watch); toolkit.cli.main()"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.support.project.TOOLKIT", (sys.executable, "-P", "-c", guard))
        assert "Cannot get AWS credentials" in shop.run("init", expect=3).stderr


def test_a_serverless_collection_is_refused_before_any_request():
    with pytest.raises(ConfigError, match="Serverless"):
        SearchClient(SearchConfig(url="https://example.eu-west-1.aoss.amazonaws.com"))


def test_an_api_key_is_sent_and_a_wrong_one_is_an_outage(shop, domain, monkeypatch):
    """The local build of Elasticsearch cannot issue keys, so the stub takes one."""
    monkeypatch.setattr(
        Domain, "is_signed", lambda request, _: request.headers["authorization"] == "ApiKey a2V5"
    )
    shop.configure(SHOP_CONFIG, search='api_key_env = "SEARCH_KEY"')

    monkeypatch.setenv("SEARCH_KEY", "bm86c3VjaA==")
    shop.run("backfill", expect=3)
    monkeypatch.setenv("SEARCH_KEY", "a2V5\n")
    shop.run("backfill")

    shop.assert_in_step()


def test_the_documented_privileges_do_every_job_on_elasticsearch(stack, tmp_path):
    if not stack.search.is_elasticsearch:
        pytest.skip("It runs with --search 8.19.")
    role = json.loads(
        re.search(r"```json\n(.*)", (Path(__file__).parents[2] / "docs/engines.md").read_text())[1]
    )
    role["indices"][0]["names"] = ["t*"]
    settings = {
        "xpack.security.enabled": True,
        "xpack.security.authc.anonymous.roles": "toolkit",
        "action.destructive_requires_name": False,
    }
    with launch_search("8.19", settings) as node:
        (node._process.log_file.parent / "config/roles.yml").write_text(yaml.safe_dump({"toolkit": role}))
        with Project(Stack("local", stack.database, node.ready(), None), tmp_path) as shop:
            assert shop.http("PUT", "/other")["status"] == 403
            shop.script(SHOP_SQL)
            shop.configure(SHOP_CONFIG)

            shop.run("init", "--triggers")
            for command in (
                "backfill",
                "rebuild",
                "poll --drain",
                "reconcile",
                "status",
                "doctor",
                "search -e brand *",
            ):
                shop.run(*command.split())

            shop.assert_in_step()
