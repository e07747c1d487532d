"""A trigger and its name, and what each kind of server must provide to have triggers."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

from toolkit.capture.plan import CapturePlan
from toolkit.database.failures import QueryError
from toolkit.database.session import Finding, Session

OUR_NAME = re.compile(r"reindex_\w*_(ai|au|ad|bu|bd|bt)_[0-9a-f]{12}")
MOST_ROWS_OF_AN_EDIT = 50
"""A write that reaches more documents than this waits as a cascade, behind the edits."""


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


class Installed(NamedTuple):
    name: str
    table: str


Step = Trigger | Installed
"""A trigger to create, or one to drop."""


def entity_types_signalled(body: str) -> set[str]:
    """Read back from a trigger, each of whose INSERTs begins with the entity type."""
    return set(re.findall(r"^ *VALUES \('([^']+)', ", body, re.MULTILINE))


class Generator(ABC):
    def __init__(self, session: Session) -> None:
        self._session = session

    @abstractmethod
    def generate(self, plan: CapturePlan) -> Iterator[Trigger]: ...

    @abstractmethod
    def sql(self, step: Step) -> str: ...

    def preamble(self) -> list[str]:
        """What a script must run before it creates any."""
        return []

    @abstractmethod
    def visible(self) -> list[tuple[str, str, str]]:
        """The name, table and body of every trigger that this user can see."""

    def exists_unseen(self, name: str) -> bool:
        return False

    def in_firing_order(self, wanted: list[Trigger], installed: Sequence[Installed]) -> list[Trigger]:
        return wanted

    @abstractmethod
    def rehearse(self, plan: CapturePlan) -> None:
        """Triggers run with their creator's privileges. This raises if one of those is lacking."""

    def as_creator(self) -> AbstractContextManager[None]:
        return nullcontext()

    @abstractmethod
    def grant_sql(self, refusal: QueryError) -> str: ...

    def findings(self, installed: Sequence[Installed]) -> Iterator[Finding]:
        yield from ()


def generator_for(session: Session) -> Generator:
    generator: Generator = import_module(f"toolkit.capture.{session.dialect.name}.generator").OwnGenerator(
        session
    )
    return generator
