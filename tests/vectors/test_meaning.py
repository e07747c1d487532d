"""Searching, with a real model and through nested fields."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.shop import MODEL, SHOP_CONFIG, with_product_setting


def found(project, *arguments):
    project.http("POST", f"/{project.index('products')}/_refresh")
    return [hit["id"] for hit in project.run_json("search", "-e", "product", *arguments)["hits"]]


@pytest.mark.slow
def test_an_edited_description_is_found_by_its_meaning(shop):
    shop.configure(SHOP_CONFIG + MODEL)
    shop.init(triggers=True)
    shop.run("rebuild")

    shop.sql("UPDATE products SET name = 'A warm woollen coat for cold days' WHERE id = 3")
    shop.run("poll", "--drain")

    assert found(shop, "--similar", "winter jacket")[0] == "3"
    assert found(shop, "--similar", "it boils water", "--limit", 1) == ["1"]
    assert "meaning" not in shop.run("search", "-e", "product", "--json", "woollen").stdout
    for command in ("reconcile", "status", "doctor"):
        shop.run(command)
    assert "has no vector" in shop.run("search", "-e", "brand", "--similar", "x", expect=2).stderr


@pytest.mark.slow
def test_plain_search_looks_into_nested_fields(shop):
    shop.configure(with_product_setting('types = { categories = "nested" }'))
    shop.run("rebuild")

    assert found(shop, "matcha") == ["5"]
    assert found(shop, "kettle coffee tea") == ["1"]
    assert sorted(found(shop, "categories.name:coffee")) == ["1", "3"]
    assert sorted(found(shop, "matcha OR teapot")) == ["2", "5"]
    assert found(shop, "matcha (") == ["5"]
    assert found(shop, "grinder matcha") == []
    assert "1" not in found(shop, "NOT kettle")


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data = [
            {"index": place, "embedding": [len(text), 1] + [0] * 1534}
            for place, text in enumerate(asked["input"])
        ]
        self.send_response(200 if self.headers["authorization"] == "Bearer secret" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())


def test_the_manuals_own_embedder_works(shop, monkeypatch):
    _, section = (Path(__file__).parents[2] / "docs/vectors.md").read_text().split("## Your own embedder")
    config, code = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    shop.write("embedder.py", code)
    shop.configure(SHOP_CONFIG + config.replace(', "description"', ""))
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("EMBEDDINGS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("EMBEDDINGS_KEY", "secret")
        shop.run("rebuild")
        server.shutdown()

    assert [shop.document("products", each)["embedding"][0] for each in (1, 4)] == [len("Kettle"), len("Cup")]
