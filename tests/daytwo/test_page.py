"""The status page, in a real browser."""

import re

import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import installed_program
from tests.support.shop import SHOP_CONFIG, with_product_setting
from tests.support.waiting import wait_until
from toolkit.outbox.notes import bare_cause
from toolkit.web.status_page import is_own_host

MARKUP = "<img src=x onerror=alert(1)>"
# The browser must reach nothing but the page.
OFFLINE = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    program = installed_program("chromium")
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser,
    ):
        yield browser.new_page(viewport={"width": 360, "height": 700}, color_scheme="dark")


def serve(project):
    server = project.start("status", "--serve", "0")
    server.url = wait_until(lambda: re.search(r"http://\S+/", server.log()))[0]
    return server


@pytest.mark.slow
def test_it_follows_an_outage_and_its_recovery(shop, page):
    search, database = shop.link_search(), shop.link_database()
    shop.configure(SHOP_CONFIG, poller='max_backoff = "200ms"')
    shop.init(triggers=True)
    shop.backfill()
    server, requested = serve(shop), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(server.url)
    verdict, product = page.locator("#verdict"), page.locator(".entity").first
    expect(verdict).to_contain_text("new changes will wait")
    poller = shop.start_poller()
    expect(verdict.locator("h1")).to_have_text("Healthy")
    expect(page.locator("main")).to_contain_text(f"Process {poller.pid}")

    search.cut()
    shop.sql("UPDATE products SET name = 'Waiting' WHERE id = 1")
    expect(verdict).to_contain_text("Cannot reach the search engine")
    expect(product).to_contain_text("Waiting1")
    expect(product).not_to_contain_text("Lag, at most 0 s")
    search.heal()
    expect(verdict.locator("h1")).to_have_text("Healthy")
    expect(product).to_contain_text("Waiting0")
    expect(product).to_contain_text("Documents a second, at most 0.03")

    database.cut()
    expect(verdict).to_contain_text("Cannot reach the database")
    database.heal()
    expect(product).to_contain_text("verified")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(13, 17, 23)"
    assert all(url.startswith(server.url) for url in requested)

    server.kill()
    expect(verdict.locator("h1")).to_have_text("Unknown")


@pytest.mark.slow
def test_stored_text_stays_text_and_no_document_shows(shop, page):
    shop.write("picky.py", "def check(document):\n    raise ValueError(document['name'])\n")
    shop.configure(with_product_setting('transform = "picky:check"'), poller="retry_delays = []")
    shop.run("backfill", expect=1)
    shop.signal("product", [1])
    shop.drain()
    shop.signal(MARKUP, [1])
    server = serve(shop)
    page.goto(server.url)
    expect(page.locator("main")).to_contain_text("1 × cannot be built: ValueError")
    expect(page.locator("main")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    served = urllib3.request("GET", f"{server.url}status.json")
    assert b"Kettle" not in served.data
    printed = shop.run_json("status", expect=1)
    assert served.json()["status"]["problems"] == printed["problems"]
    assert served.json()["status"]["entities"]["product"].keys() == printed["entities"]["product"].keys()


def test_it_refuses_a_foreign_host_and_any_write(shop):
    url = serve(shop).url
    for path in ("", "status.json"):
        assert urllib3.request("GET", url + path, headers={"Host": "elsewhere.invalid"}).status == 403
        assert urllib3.request("GET", url + path).status == 200
    assert urllib3.request("POST", url).status == 501


@pytest.mark.parametrize(
    ("header", "listening_on", "is_own"),
    [
        ("localhost:80", "127.0.0.1", True),
        ("[::1]:80", "::1", True),
        ("Status.Internal", "127.0.0.1", True),
        ("192.0.2.7:80", "0.0.0.0", True),
        ("192.0.2.7:80", "127.0.0.1", False),
        ("127.0.0.1.elsewhere.invalid", "0.0.0.0", False),
        ("", "127.0.0.1", False),
    ],
)
def test_which_hosts_are_its_own(header, listening_on, is_own):
    assert is_own_host(header, listening_on, ["status.internal"]) is is_own


@pytest.mark.parametrize(
    "reason",
    [
        "id 7: cannot be built: KeyError: Secret",
        "id 7: mapper_parsing_exception: failed to parse field [price] of type [long]. Preview: 'Secret'",
        "id 7: illegal_argument_exception: failed to parse date field [Secret] with format [date]",
        "entity_ids is not a list of product ids: it holds 'Secret'",
        "'Secret' cannot be a value of brands.id.",
    ],
)
def test_a_bare_cause_holds_no_value(reason):
    assert bare_cause(reason)
    assert "Secret" not in bare_cause(reason)
