"""Queue work by hand. Unlike the library, this refuses an id that it cannot use: a person typed it."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.capture.cascades import CascadeWriter, Op
from toolkit.config import read_user_file
from toolkit.deployment import Deployment
from toolkit.outbox.rows import DIRECT
from toolkit.outbox.signals import insert_rows, rows_for_ids


def read_id_list(path: Path) -> list[str]:
    text = read_user_file(Path("/dev/stdin") if path == Path("-") else path)
    return [line.strip() for line in text.split("\n") if line.strip()]


def enqueue_documents(deployment: Deployment, given: Sequence[str], entity_type: str | None) -> int:
    names = deployment.config.entities_meant(entity_type)
    with deployment.connect() as session:
        ids = {
            each.name: dict.fromkeys(map(each.parse_id, given))
            for each in deployment.registry.entities(session, names)
        }
        with session.transaction():
            return sum(insert_rows(session, rows_for_ids(name, DIRECT, ids[name])) for name in names)


def enqueue_cascades(
    deployment: Deployment, table: str, given: Sequence[str], op: Op, entity_type: str | None
) -> int:
    cascades = CascadeWriter(deployment.config)
    with deployment.connect() as session, session.transaction():
        return sum(cascades.write(session, table, row_id, op, entity_type) for row_id in dict.fromkeys(given))
