"""PGSync, from PyPI in an environment of its own, building the shop's documents.

Its junctions and shared lookups give wrong documents on MariaDB, so each relation is a view keyed by the
product. That flattens the nested objects and leaves the same values.
"""

import copy
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import platformdirs

from benchmarks.site import Site, timed

REQUIREMENT = "pgsync==7.3.0"

_VIEWS = {
    "brand": (
        ["name", "country"],
        "SELECT p.id, p.id AS product_id, b.name, c.name AS country "
        "FROM products p JOIN brands b ON b.id = p.brand_id JOIN countries c ON c.id = b.country_id",
    ),
    "images": (["path"], "SELECT id, product_id, path FROM images"),
    "reviews": (
        ["stars", "body", "user"],
        "SELECT r.id, product_id, stars, body, u.name AS user FROM reviews r JOIN users u ON u.id = user_id",
    ),
    "categories": (
        ["name"],
        "SELECT c.id, product_id, name FROM product_categories JOIN categories c ON c.id = category_id",
    ),
}


def _program() -> Path:
    home = platformdirs.user_cache_path("reindex-toolkit") / REQUIREMENT.replace("==", "-")
    if not (program := home / "bin" / "pgsync").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", REQUIREMENT, "pymysql"], check=True)
    return program


class PgSync:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._program = _program()
        children = []
        for label, (columns, select) in _VIEWS.items():
            site.session.execute(f"CREATE OR REPLACE VIEW {label}_view AS {select}")
            relationship = {
                "variant": "object",
                "type": "one_to_one" if label == "brand" else "one_to_many",
                "foreign_key": {"parent": ["id"], "child": ["product_id"]},
            }
            children.append(
                self._node(f"{label}_view", columns) | {"label": label, "relationship": relationship}
            )
        root = self._node("products", list(site.deployment.config.entity[site.entity].fields))
        schema = [{"database": site.name, "index": site.index, "nodes": root | {"children": children}}]
        (site.servers.directory / "schema.json").write_text(json.dumps(schema))

    def _node(self, table: str, columns: list[str]) -> dict[str, object]:
        return {"table": table, "schema": self._site.name, "columns": columns, "primary_key": ["id"]}

    def _index_body(self) -> dict[str, Any]:
        """The toolkit's mapping, fitted to the flatter shape. PGSync's own bookkeeping is not indexed."""
        site = self._site
        body = copy.deepcopy(site.deployment.registry.entity(site.entity, site.session).index_body())
        fields = body["mappings"]["properties"]
        for relation, flattened in (("brand", "country"), ("reviews", "user")):
            inner = fields[relation]["properties"]
            inner[flattened] = inner[flattened]["properties"]["name"]
        fields["added"] = {"type": "date", "format": "yyyy-MM-dd HH:mm:ss"}
        fields["_meta"] = {"type": "object", "enabled": False}
        return body

    def run(self) -> float:
        site = self._site
        database, search, directory = site.servers
        site.drop_indexes()
        client = site.deployment.search
        client.call(client.api.indices.create, index=site.index, body=self._index_body())
        # It hangs on a binary log of any size, and skips the load if it finds its checkpoint.
        site.session.execute("RESET MASTER")
        for checkpoint in directory.glob(f".{site.name}*"):
            checkpoint.unlink()
        environment = {
            "PG_DRIVER": "pymysql",
            "PG_HOST": database.host,
            "PG_PORT": str(database.port),
            "PG_USER": database.user,
            "PG_PASSWORD": database.password,
            "OPENSEARCH": "true",
            "ELASTICSEARCH": "false",
            "ELASTICSEARCH_HOST": search.host,
            "ELASTICSEARCH_PORT": str(search.port),
            "ELASTICSEARCH_HTTP_COMPRESS": "false",
            # The quickest of the chunk sizes and thread counts that were tried.
            "ELASTICSEARCH_CHUNK_SIZE": "2000",
            "ELASTICSEARCH_TIMEOUT": "120",
            # It never needs Redis for a first load. A socket that is not there keeps it from any real one.
            "REDIS_URL": f"unix://{directory}/no-redis.sock",
        }
        seconds = timed([str(self._program), "-c", "schema.json"], environment, directory).seconds
        site.require_full_index()
        return seconds
