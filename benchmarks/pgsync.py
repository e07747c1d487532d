"""PGSync, from PyPI in an environment of its own, building the shop's documents.

On PostgreSQL it has the toolkit's own tree. On MariaDB its junctions and shared lookups give wrong documents, so
there each relation is a view keyed by the product. That flattens the nested objects and leaves the same values.
"""

import copy
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from benchmarks.site import Site, timed
from toolkit.harness.sql import query
from toolkit.harness.stack import tethered
from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.postgresql import SUPERUSER
from toolkit.search.engines import OPENSEARCH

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


def _programs() -> Path:
    home = platformdirs.user_cache_path("reindex-toolkit") / REQUIREMENT.replace("==", "-")
    if not (home / "bin/pgsync").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", REQUIREMENT, "pymysql"], check=True)
    return home / "bin"


def _node(schema: str, table: str, columns: list[str], *children: dict[str, Any]) -> dict[str, Any]:
    return {"table": table, "schema": schema, "columns": columns, "primary_key": ["id"], "children": children}


def _related(label: str, node: dict[str, Any], **relationship: object) -> dict[str, Any]:
    kind = "one_to_many" if label.endswith("s") else "one_to_one"
    return node | {"label": label, "relationship": {"variant": "object", "type": kind, **relationship}}


class PgSync:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._programs = _programs()
        database, search, directory = site.servers
        self._is_native = database.flavour == "postgresql"
        self._environment = {
            "PG_DRIVER": "psycopg2" if self._is_native else "pymysql",
            "PG_HOST": database.host,
            "PG_PORT": str(database.port),
            "PG_USER": SUPERUSER if self._is_native else database.user,
            "PG_PASSWORD": database.password,
            "OPENSEARCH": "true",
            "ELASTICSEARCH": "false",
            "ELASTICSEARCH_HOST": search.host,
            "ELASTICSEARCH_PORT": str(search.port),
            "ELASTICSEARCH_HTTP_COMPRESS": "false",
            # The quickest of the chunk sizes and thread counts that were tried.
            "ELASTICSEARCH_CHUNK_SIZE": "2000",
            "ELASTICSEARCH_TIMEOUT": "120",
            # Only its daemon needs Redis, and `following` starts one here.
            "REDIS_URL": f"unix://{directory}/redis.sock",
        }
        fields = list(site.deployment.config.entity[site.entity].fields)
        children = self._tree() if self._is_native else self._views()
        root = _node("public" if self._is_native else site.name, "products", fields, *children)
        (directory / "schema.json").write_text(
            json.dumps([{"database": site.name, "index": site.index, "nodes": root}])
        )

    def run(self, settings: Mapping[str, object] = OPENSEARCH.quick_settings) -> float:
        site, client = self._site, self._site.deployment.search
        site.drop_indexes()
        client.call(
            client.api.indices.create, index=site.index, body=self._index_body() | {"settings": settings}
        )
        # It skips the load if it finds its checkpoint, and hangs on a binary log of any size.
        for checkpoint in site.servers.directory.glob(f".{site.name}*"):
            checkpoint.unlink()
        if self._is_native:
            self._call("bootstrap")
            # Its triggers read this with the writer's privileges.
            with replace(site.servers.database, user=SUPERUSER).connect(site.name) as connection:
                query(connection, "GRANT SELECT ON _view TO PUBLIC")
        else:
            site.session.execute("RESET MASTER")
        seconds = self._call("pgsync")
        site.require_full_index()
        return seconds

    @contextmanager
    def following(self, settings: Mapping[str, str]) -> Iterator[None]:
        """Its daemon, after a `run`."""
        directory, quiet = self._site.servers.directory, subprocess.DEVNULL
        redis = cached("redis", partial(install_from_conda_forge, ["redis-server"])) / "bin/redis-server"
        with (
            tethered(
                [redis, "--port", "0", "--unixsocket", "redis.sock", "--save", ""],
                cwd=directory,
                stdout=quiet,
            ),
            tethered(
                [self._programs / "pgsync", "-c", "schema.json", "--daemon"],
                env={**os.environ, **self._environment, **settings},
                cwd=directory,
                stdout=quiet,
            ),
        ):
            yield

    def remove(self) -> None:
        """Its triggers and its replication slot."""
        self._call("bootstrap", "--teardown")

    def _call(self, program: str, *options: str) -> float:
        command = [str(self._programs / program), "-c", "schema.json", *options]
        return timed(command, self._environment, self._site.servers.directory).seconds

    def _tree(self) -> list[dict[str, Any]]:
        node = partial(_node, "public")
        return [
            _related("brand", node("brands", ["name"], _related("country", node("countries", ["name"])))),
            _related("images", node("images", ["path"])),
            _related(
                "reviews", node("reviews", ["stars", "body"], _related("user", node("users", ["name"])))
            ),
            _related("categories", node("categories", ["name"]), through_tables=["product_categories"]),
        ]

    def _views(self) -> list[dict[str, Any]]:
        for label, (_, select) in _VIEWS.items():
            self._site.session.execute(f"CREATE OR REPLACE VIEW {label}_view AS {select}")
        by_product = {"parent": ["id"], "child": ["product_id"]}
        return [
            _related(label, _node(self._site.name, f"{label}_view", columns), foreign_key=by_product)
            for label, (columns, _) in _VIEWS.items()
        ]

    def _index_body(self) -> dict[str, Any]:
        """The toolkit's mapping, fitted to its shape."""
        site = self._site
        body = copy.deepcopy(site.deployment.registry.entity(site.entity, site.session).index_body())
        fields = body["mappings"]["properties"]
        if self._is_native:
            # Its daemon finds the documents that hold a row by searching these keys.
            return body
        for relation, flattened in (("brand", "country"), ("reviews", "user")):
            inner = fields[relation]["properties"]
            inner[flattened] = inner[flattened]["properties"]["name"]
        fields["added"] = {"type": "date", "format": "yyyy-MM-dd HH:mm:ss"}
        fields["_meta"] = {"type": "object", "enabled": False}
        return body
