"""The triggers that carry out a capture plan, and their names."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolkit.capture.plan import CapturePlan
from toolkit.capture.trigger_body import TriggerBody
from toolkit.capture.trigger_sql import entity_types_signalled
from toolkit.database.sql import quote

BEFORE_UPDATE = "BEFORE UPDATE"
OUR_NAME = re.compile(r"reindex_\w*_(ai|au|bu|bd)_[0-9a-f]{12}")


@dataclass(frozen=True)
class Trigger:
    table: str
    event: str
    body: str
    is_twin: bool = False
    """The same trigger under a second name, which lets it be moved to the end of the firing order."""

    @property
    def name(self) -> str:
        """It ends in a hash of the content, so a new version can be created before the old one is dropped."""
        digest = hashlib.sha256(f"{self.table}\n{self.body}\n{self.is_twin}".encode()).hexdigest()[:12]
        table = re.sub(r"\W", "_", self.table, flags=re.ASCII)[:38].lower()
        return f"reindex_{table}_{''.join(word[0] for word in self.event.lower().split())}_{digest}"

    @property
    def entity_types(self) -> set[str]:
        return entity_types_signalled(self.body)

    @property
    def sql(self) -> str:
        return (
            f"CREATE TRIGGER IF NOT EXISTS {self.name} {self.event} ON {quote(self.table)} FOR EACH ROW\n"
            f"{self.body}"
        )


def generate_triggers(plan: CapturePlan) -> Iterator[Trigger]:
    for name, table in sorted(plan.tables.items()):
        for event, write in (
            ("AFTER INSERT", TriggerBody.after_insert),
            (BEFORE_UPDATE, TriggerBody.before_update),
            ("AFTER UPDATE", TriggerBody.after_update),
            ("BEFORE DELETE", TriggerBody.before_delete),
        ):
            body = TriggerBody(plan, table)
            statements = write(body)
            if statements:
                yield Trigger(name, event, body.wrap(statements))
