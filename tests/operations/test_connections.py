"""TLS with a private CA, awkward passwords, and several search hosts."""

import os
from urllib.parse import quote

import pytest
import trustme
from opensearchpy import Urllib3HttpConnection

from tests.operations.gateway import gateway
from tests.operations.support import reconciled
from tests.support.project import Project
from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from toolkit.errors import Outage
from toolkit.harness.stack import Stack, local_database
from toolkit.harness.stack.local_proxy import local_proxy
from toolkit.operations.doctor import examine

PASSWORD = "p@:/%41+#$ é"
AUTHORITY = trustme.CA()
# The same servers answer as localhost, a name that the certificate does not have.
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1")


@pytest.fixture(scope="module")
def secured_stack(stack, tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "server.pem"
    CERTIFICATE.private_key_and_cert_chain_pem.write_to_path(pem)
    arguments = [f"--ssl-cert={pem}", f"--ssl-key={pem}", "--log-bin=binlog", "--binlog-format=ROW"]
    with (
        local_database(stack.database.flavour, arguments) as database,
        Stack("local", database, stack.search, local_proxy) as started,
    ):
        yield started


@pytest.fixture
def secured(secured_stack, tmp_path):
    """The shop, with a `connect_as` that writes its config for both servers' TLS ports."""
    with (
        Project(secured_stack, tmp_path) as shop,
        gateway(secured_stack.search, CERTIFICATE, f"indexer:{PASSWORD}") as search_port,
    ):
        shop.script(SHOP_SQL)
        shop.configure(SHOP_CONFIG)
        shop.init()
        user = shop.create_user("ALL", PASSWORD)
        shop.sql(f"ALTER USER {user}@'%' REQUIRE SSL")
        AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
        trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")

        def connect_as(**changes):
            usual = {"host": "127.0.0.1", "password": PASSWORD, "settings": 'ca_file = "ca.pem"'}
            database, search = (usual | changes.get(server, {}) for server in ("database", "search"))

            def place(server):
                return f":{quote(server['password'], safe='')}@{server['host']}"

            shop.database_url = f"mysql://{user}{place(database)}:{secured_stack.database.port}/{shop.name}"
            shop.search_url = f"https://indexer{place(search)}:{search_port}"
            shop.configure(SHOP_CONFIG, database=database["settings"], search=search["settings"])

        shop.connect_as = connect_as
        yield shop


@pytest.mark.parametrize(
    "source",
    [
        {},
        {"password": "", "settings": 'ca_file = "ca.pem"\npassword_env = "SHOP_PASSWORD"'},
        {"password": "", "settings": 'ca_file = "ca.pem"\npassword_file = "password"'},
    ],
    ids=["url", "environment", "file"],
)
@pytest.mark.mysql_only
def test_a_private_ca_and_an_awkward_password_work_on_both_servers(secured, monkeypatch, source):
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    secured.write("password", f"{PASSWORD}\n")
    secured.connect_as(database=source, search=source)
    secured.signal("product", [1])

    assert secured.drain().documents_indexed == 1
    assert reconciled(secured, repair=True).repaired == 4


@pytest.mark.parametrize("server", ["database", "search"])
@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        ({"settings": 'ca_file = "other.pem"'}, r"TLS to .* failed: .*unable to get local issuer.*ca_file"),
        ({"host": "localhost"}, r"TLS to .* failed: .*Hostname mismatch.*localhost"),
        ({"password": PASSWORD + "x"}, "refused the login"),
    ],
    ids=["ca", "name", "password"],
)
@pytest.mark.mysql_only
def test_a_wrong_ca_name_or_password_is_a_clear_refusal_that_spends_no_attempt(
    secured, server, mistake, reason
):
    secured.connect_as(**{server: mistake})
    row = secured.signal("product", [1])

    with pytest.raises(Outage, match=reason):
        secured.drain()

    assert (secured.row(row)["status"], secured.row(row)["retry_count"]) == ("pending", 0)


@pytest.mark.mysql_only
def test_tls_without_a_ca_file_trusts_only_the_systems_authorities(secured):
    secured.connect_as(database={"settings": "tls = true"}, search={"settings": ""})

    refusals = [check.detail for check in examine(secured.deployment())]

    assert len(refusals) == 2 and all("unable to get local issuer" in refusal for refusal in refusals)


def test_tls_that_was_asked_for_is_never_dropped(shop):
    AUTHORITY.cert_pem.write_to_path(shop.directory / "ca.pem")
    shop.configure(SHOP_CONFIG, database='ca_file = "ca.pem"')

    with pytest.raises(Outage, match="TLS to the database"):
        shop.session()


@pytest.mark.parametrize("password", [PASSWORD, PASSWORD + "x"], ids=["right", "wrong"])
@pytest.mark.mysql_only
@pytest.mark.slow
def test_no_output_shows_a_password(secured, password):
    secured.connect_as(search={"password": password})
    outputs = [secured.run(command, "--json", expect=None) for command in ("doctor", "status")]
    secured.connect_as(database={"password": password})
    outputs.append(secured.run("poll", "--drain", expect=None))
    outputs.append(
        secured.run(
            "status", expect=2, env=os.environ | {"TOOLKIT_DATABASE_URL": f"mysql://u:{password}@h/d"}
        )
    )

    shown = "".join(done.stdout + done.stderr for done in outputs)

    assert not any(part in shown for part in ("p@:", "p%40", "41+#", "41%2B"))


@pytest.mark.mysql_only
def test_doctor_finds_a_statement_binlog(secured):
    secured.sql("SET GLOBAL binlog_format = 'STATEMENT'")

    (fault,) = (check for check in examine(secured.deployment()) if check.verdict != "ok")

    assert "STATEMENT" in fault.detail
    secured.sql(fault.fix)


@pytest.mark.parametrize("fault", ["cut", "hold"])
def test_one_of_two_search_hosts_may_be_down(shop, fault, monkeypatch):
    link = shop.link_search()
    shop.search_url += f",{shop.stack.search.url}"
    shop.configure(SHOP_CONFIG)
    perform_request, tried = Urllib3HttpConnection.perform_request, set()

    def impatient_with_the_link(connection, *arguments, timeout, **options):
        # A short search.timeout would also apply to the healthy host, which may be slow.
        tried.add(connection.port)
        timeout = 0.2 if connection.port == link.port else timeout
        return perform_request(connection, *arguments, timeout=timeout, **options)

    monkeypatch.setattr(Urllib3HttpConnection, "perform_request", impatient_with_the_link)
    getattr(link, fault)()
    shop.signal("product", [1, 2])

    assert shop.drain().documents_indexed == 2
    assert reconciled(shop).missing == 3
    assert link.port in tried
