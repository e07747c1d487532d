"""Load CDLI's public export into the profile's tables. The records are CDLI's, and are kept outside the project.

The export has names where the tables have ids, and has no authors, hierarchies, assets or update events.
"""

import csv
import gzip
import json
from collections import defaultdict
from itertools import zip_longest

from tests.cdli.support import SAMPLE
from tests.support.shared_data import data_file
from toolkit.harness.sample import insert_rows

LONG_TEXT_ID = 118648


def read_records():
    with gzip.open(data_file("cdli/artifacts.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load(project, records):
    session = project.session()
    SAMPLE.create_tables(session)
    tables = _Tables([column for column, *_ in project.sql("SHOW COLUMNS FROM artifacts")])
    with data_file("cdli/proveniences.csv").open(encoding="utf-8", newline="") as lines:
        for site in csv.DictReader(lines):
            tables.add_provenience(
                {name: None if value in ("", "NULL") else value for name, value in site.items()}
            )
    for record in records:
        tables.add_artifact(record)
    session.execute("SET foreign_key_checks = 0")
    insert_rows(session, tables.rows)
    insert_rows(session, tables.names)


def add_long_text(project):
    atf = data_file(f"cdli/P{LONG_TEXT_ID}.atf").read_text(encoding="utf-8")
    project.sql("INSERT INTO artifacts (id) VALUES (%s)", [LONG_TEXT_ID])
    project.sql(
        "INSERT INTO inscriptions (artifact_id, atf, is_latest) VALUES (%s, %s, 1)", [LONG_TEXT_ID, atf]
    )


def _listed(record, *columns):
    """Parallel lists as rows. A few lists are too short or too long, so the first one decides."""
    lists = [record[column].split("; ") if record[column] else [] for column in columns]
    return [[(part or "").strip() or None for part in row] for row in zip_longest(*lists) if row[0]]


class _Tables:
    def __init__(self, artifact_columns):
        self._artifact_columns = artifact_columns
        self._ids = defaultdict(dict)
        self.rows = defaultdict(list)
        self.names = defaultdict(list)
        """Rows of which the export gives only a name."""

    def add_provenience(self, site):
        site_id = self._ids["proveniences"][site["provenience"]] = int(site["id"])
        position = {
            "location_latitude_wgs1984": site["lat_wgs1984"],
            "location_longitude_wgs1984": site["lon_wgs1984"],
        }
        self.rows["locations"].append({"id": site_id, "location": site["transc_name"], **position})
        region = self._id("regions", "region", site["region_id"] and f"Region {site['region_id']}")
        names = {column: site[column] for column in ("provenience", "ara_name")}
        self.rows["proveniences"].append(
            {"id": site_id, **names, "location_id": site_id, "region_id": region}
        )

    def add_artifact(self, record):
        artifact_id = int(record["artifact_id"])
        self.rows["artifacts"].append(
            {column: record[column] or None for column in self._artifact_columns if column in record}
            | {
                "id": artifact_id,
                "written_in": self._id("proveniences", "provenience", record["written_in"]),
                **{
                    f"{name}_id": self._id(f"{name}s", name, record[name])
                    for name in ("provenience", "period", "artifact_type", "archive")
                },
            }
        )

        def add(table, **columns):
            self.rows[table].append({"artifact_id": artifact_id, **columns})

        for name in ("collection", "material", "language"):
            for (value,) in _listed(record, f"{name}s"):
                add(f"artifacts_{name}s", **{f"{name}_id": self._id(f"{name}s", name, value)})
        for name in ("composite", "seal"):
            for (number,) in _listed(record, f"{name}s"):
                add(f"artifacts_{name}s", **{f"{name}_no": number})
        for genre, comments in _listed(record, "genres", "genres_comment"):
            add("artifacts_genres", genre_id=self._id("genres", "genre", genre), comments=comments)
        for resource, key in _listed(record, "external_resources", "external_resources_key"):
            resource_id = self._id("external_resources", "external_resource", resource)
            add("artifacts_external_resources", external_resource_id=resource_id, external_resource_key=key)
        if record.get("atf"):
            add("inscriptions", atf=record["atf"], is_latest=1)
        citations = _listed(
            record, *(f"publications_{part}" for part in ("key", "type", "exact_ref", "comment"))
        )
        for key, kind, reference, comments in citations:
            self.rows["entities_publications"].append(
                {
                    "entity_id": artifact_id,
                    "table_name": "artifacts",
                    "publication_id": self._id("publications", "bibtexkey", key),
                    "publication_type": kind,
                    "exact_reference": reference,
                    "publication_comments": comments,
                }
            )

    def _id(self, table, column, name):
        ids = self._ids[table]
        if name and name not in ids:
            # Clear of the real provenience ids.
            ids[name] = 10_000 + len(ids)
            self.names[table].append({"id": ids[name], column: name})
        return ids.get(name)
