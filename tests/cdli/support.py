"""The bundled profile in a test's own database and indexes."""

from pathlib import Path

from toolkit import Outbox
from toolkit.harness.sample import bundled_sample

SAMPLE = bundled_sample()
CATALOGUE = (Path(__file__).parent / "catalogue.sql").read_text(encoding="utf-8")
INDEXES = ("artifacts", "publications", "proveniences", "collections", "periods")


def use_profile(project, **sections):
    top, first, entities = SAMPLE.config_path.read_text(encoding="utf-8").partition("[entity.")
    project.configure(
        first + entities.replace('index = "', 'index = "$'),
        top=f'base_dir = "{SAMPLE.directory}"\n{top}',
        **sections,
    )


def indexed(project, what="_source"):
    """Each document's source or version, by index and id."""
    pattern = project.index("*")
    project.http("POST", f"/{pattern}/_refresh")
    body = {"size": 10_000, "version": True, "_source": what == "_source", "sort": ["_index", "id"]}
    found = {}
    while hits := project.http("POST", f"/{pattern}/_search", body)["hits"]["hits"]:
        found |= {(hit["_index"].split("_")[1], int(hit["_id"])): hit[what] for hit in hits}
        body["search_after"] = hits[-1]["sort"]
    return found


def differing(before, after):
    """The ids whose value differs, by index."""
    ids = {}
    for index, document_id in before.keys() | after.keys():
        if before.get((index, document_id)) != after.get((index, document_id)):
            ids.setdefault(index, set()).add(document_id)
    return ids


def search(project, query):
    """The artifacts that a query string finds."""
    body = {"query": {"query_string": {"query": query}}, "size": 10_000, "_source": False}
    project.http("POST", f"/{project.index('artifacts')}/_refresh")
    return {
        int(hit["_id"])
        for hit in project.http("POST", f"/{project.index('artifacts')}/_search", body)["hits"]["hits"]
    }


class Catalogue:
    """catalogue.sql, indexed. Tests share one, because its tables, triggers and indexes are slow to make."""

    def __init__(self, project, *, triggers):
        self.project = project
        self.has_triggers = triggers
        use_profile(project)
        SAMPLE.create_tables(project.session())
        self._tables = [name for (name,) in project.sql("SHOW TABLES")]
        project.init(triggers=triggers)
        self.outbox = Outbox.from_config(project.config_path)

    def reset(self):
        emptying = "".join(f"DELETE FROM {table};" for table in self._tables)
        self.project.script(
            f"BEGIN; SET foreign_key_checks = 0; {emptying} SET foreign_key_checks = 1;\n{CATALOGUE}"
            "DELETE FROM reindex_outbox; COMMIT"
        )
        if self.project.is_postgresql:
            self.project.native(
                "SELECT setval(oid, nextval(oid) + 1000) FROM pg_class WHERE relkind = 'S' AND relname !~ '^reindex'"
            )
        pattern = self.project.index("*")
        self.project.http("POST", f"/{pattern}/_refresh")
        self.project.http("POST", f"/{pattern}/_delete_by_query", {"query": {"match_all": {}}})
        self.project.backfill()
        return self

    def drift(self):
        """The documents that a backfill changes: those that the poller left stale or missing."""
        before = indexed(self.project)
        self.project.backfill()
        return differing(before, indexed(self.project))
