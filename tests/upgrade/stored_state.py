"""All that a release stored in both servers, as a file, and back again."""

import json
import re
import shutil
from pathlib import Path

FORMAT_1 = Path(__file__).parent / "format_1"

_PLACEHOLDER = "PROJECT"
_SET_BY_THE_ENGINE = re.compile(r"index\.(uuid|creation_date|provided_name|version|replication)")


def configure(project, directory, **settings):
    for module in directory.glob("*.py"):
        shutil.copy(module, project.directory)
    project.configure((directory / "entities.toml").read_text(), **settings)


def dump_database(project):
    """Statements that make the same tables, rows and triggers in an empty database."""
    statements = ["SET foreign_key_checks = 0"]
    for (table,) in project.sql("SHOW TABLES"):
        statements.append(project.sql(f"SHOW CREATE TABLE {table}")[0][1])
        if rows := project.sql(f"SELECT * FROM {table}"):
            statements.append(f"INSERT INTO {table} VALUES {', '.join(map(project.connection.escape, rows))}")
    for name, event, table, body, timing, *_ in project.sql("SHOW TRIGGERS"):
        statements.append(f"CREATE TRIGGER {name} {timing} {event} ON {table} FOR EACH ROW\n{body}")
    return [*statements, "SET foreign_key_checks = 1"]


def save(project, directory):
    indexes = project.http("GET", f"/{project.name}*?flat_settings")
    for name, body in indexes.items():
        body["settings"] = {
            key: value for key, value in body["settings"].items() if not _SET_BY_THE_ENGINE.match(key)
        }
        project.http("POST", f"/{name}/_refresh")
        hits = project.http("GET", f"/{name}/_search?version=true&size=100")["hits"]["hits"]
        body["documents"] = [[hit["_id"], hit["_version"], hit["_source"]] for hit in hits]
    text = json.dumps({"database": dump_database(project), "indexes": indexes}, indent=1, default=float)
    _file(project, directory).write_text(text.replace(project.name, _PLACEHOLDER) + "\n")


def restore(project, directory):
    state = json.loads(_file(project, directory).read_text().replace(_PLACEHOLDER, project.name))
    for statement in state["database"]:
        project.sql(statement)
    for name, body in state["indexes"].items():
        documents = body.pop("documents")
        assert project.http("PUT", f"/{name}", body)["acknowledged"]
        for document_id, version, source in documents:
            path = f"/{name}/_doc/{document_id}?version_type=external&version={version}"
            assert project.http("PUT", path, source)["result"] == "created"
    configure(project, directory)


def _file(project, directory):
    return directory / f"{project.stack.database.flavour}.json"
