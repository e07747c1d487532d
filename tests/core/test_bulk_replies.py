"""Replies that a real engine cannot be made to give on demand. A stub in front of it alters only those."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from tests.support.shop import SHOP_CONFIG, add_products
from toolkit.errors import Outage

REJECTED = {
    "index": {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "queue full"}}
}


@pytest.fixture
def intercept(shop):
    """Takes a function from (a bulk request's items, a way to send some on) to (status, reply)."""
    engine = shop.search_url

    class Handler(BaseHTTPRequestHandler):
        def forward(self, body):
            headers = {"Content-Type": "application/json"}
            reply = urllib3.request(self.command, engine + self.path, body=body, headers=headers, timeout=60)
            return reply.status, reply.json()

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "_bulk" in self.path:
                lines = body.splitlines(keepends=True)
                items = [action + source for action, source in zip(lines[::2], lines[1::2], strict=True)]
                status, reply = server.on_bulk(items, lambda some: self.forward(b"".join(some))[1]["items"])
            else:
                status, reply = self.forward(body or None)
            text = reply if isinstance(reply, str) else json.dumps(reply)
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if isinstance(reply, str) else "application/json")
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    def install(on_bulk, **settings):
        server.on_bulk = on_bulk
        shop.search_url = f"http://127.0.0.1:{server.server_port}"
        shop.configure(SHOP_CONFIG, **settings)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield install
        server.shutdown()


def test_items_turned_away_with_429_follow_and_spend_no_attempt(shop, intercept):
    def reject_every_third(items, send):
        accepted = iter(send([item for place, item in enumerate(items) if place % 3 != 2]))
        return 200, {"items": [REJECTED if place % 3 == 2 else next(accepted) for place in range(len(items))]}

    intercept(reject_every_third)
    row = shop.signal("product", add_products(shop, 300))
    shop.drain()

    assert len(shop.documents("products")) == 300
    assert (shop.row(row)["status"], shop.row(row)["retry_count"]) == ("done", 0)


def test_only_rows_whose_ids_were_all_accepted_are_done(shop, intercept):
    def fill_up_at_product_2(items, send):
        is_taken = [b"Kettle" in item or b"Grinder" in item for item in items]
        return 200, {
            "items": [send([item])[0] if ok else REJECTED for item, ok in zip(items, is_taken, strict=True)]
        }

    intercept(fill_up_at_product_2)
    shop.signal("product", [1])
    shop.signal("product", [2, 3])
    with pytest.raises(Outage, match="queue full"):
        shop.drain()

    assert [(row["status"], row["retry_count"]) for row in shop.outbox()] == [("done", 0), ("pending", 0)]


def refusing(is_refused, status):
    def answer(items, send):
        if status == "item":
            return 200, {"items": [REJECTED if is_refused(item) else send([item])[0] for item in items]}
        return (status, "Refused") if any(map(is_refused, items)) else (200, {"items": send(items)})

    return answer


@pytest.mark.parametrize("status", [403, 406, 429, "item"])
def test_a_document_that_alone_is_always_refused_parks_and_its_neighbours_arrive(shop, intercept, status):
    intercept(refusing(lambda item: b"Teapot" in item, status), poller='retry_delays = ["1h"]')
    ids = add_products(shop, 40)
    poisoned, neighbour = shop.signal("product", [2, *ids]), shop.signal("product", [1])

    shop.drain()
    assert len(shop.documents("products")) == 41 and shop.row(neighbour)["status"] == "done"
    shop.sql(
        "UPDATE reindex_outbox SET retry_after = UTC_TIMESTAMP(), entity_ids = '[2]' WHERE retry_count > 0"
    )
    shop.drain()

    assert shop.row(poisoned)["status"] == "failed"
    assert "id 2: it alone is refused" in shop.row(poisoned)["error"]


def test_a_refusal_of_every_real_document_is_an_outage(shop, intercept):
    intercept(refusing(lambda item: b"name" in item, 403))
    row = shop.signal("product", add_products(shop, 40))

    with pytest.raises(Outage, match="403"):
        shop.drain()

    assert (shop.row(row)["status"], shop.row(row)["retry_count"]) == ("pending", 0)


@pytest.mark.parametrize(
    "reply",
    [
        (401, "Unauthorized"),
        (403, {"error": {"type": "security_exception", "reason": "no"}}),
        (429, "Slow down"),
        (502, "<html>Bad gateway</html>"),
        (400, "<html>A proxy's own complaint</html>"),
        (503, ["A gateway's own JSON"]),
        (200, "<html>Welcome</html>"),
        (200, {"items": []}),
    ],
)
def test_an_answer_that_is_not_about_the_documents_is_an_outage(shop, intercept, reply):
    intercept(lambda items, send: reply)
    row = shop.signal("product", [1, 2])
    with pytest.raises(Outage):
        shop.drain()

    assert (shop.row(row)["status"], shop.row(row)["retry_count"]) == ("pending", 0)


@pytest.mark.parametrize(("setting", "most"), [("bulk_documents = 7", 7), ("bulk_bytes = 1000", 4)])
def test_requests_are_bounded_by_count_and_bytes(shop, intercept, setting, most):
    sizes = []
    intercept(lambda items, send: (sizes.append(len(items)) or 200, {"items": send(items)}), search=setting)
    shop.signal("product", add_products(shop, 50))
    shop.drain()

    assert (max(sizes), sum(sizes)) == (most, 50)
