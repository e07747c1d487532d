"""What the harness must be told about a kind of database. Its SQL quotes names with backticks on every kind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from toolkit.harness.checker.schema import Column, Table
    from toolkit.harness.stack.servers import DatabaseServer

type Connection = Any
"""One of PyMySQL's or of psycopg's."""


class Phrases(NamedTuple):
    """Statements, and parts of them, that differ in their wording alone. A lock is given as SQL for its name."""

    version: str
    session: str
    uptime: str
    connection_id: str
    tables: str
    create_database: str
    drop_database: str
    rename_table: str
    empty_table: str
    """Whatever refers to it."""
    slow_alter: str
    is_waiting_for_table: str
    begin: str
    select: str
    exact: str
    """A value in a form that is equal only for the same spelling."""
    overriding: str
    """It lets an INSERT give a value to a column that numbers itself."""
    last_outbox_id: str
    local_lock: str
    """The name of a lock that no other database shares."""
    lock: str
    unlock: str
    relock: str
    """It lets the one who waits have the lock, and queues up behind at once."""
    holder: str
    is_waiting_for_expansion: str
    is_standing_by: str


class Flavour(ABC):
    scheme: ClassVar[str]
    """As SQLAlchemy wants it."""
    grammar: ClassVar[str]
    """As sqlglot knows it."""
    error: ClassVar[type[Exception]]
    phrases: ClassVar[Phrases]

    # Connections

    @abstractmethod
    def connect(self, server: DatabaseServer, database: str | None) -> Connection:
        """In autocommit."""

    @abstractmethod
    def reconnect(self, connection: Connection) -> None: ...

    @abstractmethod
    def query(self, connection: Connection, sql: str, parameters: Any = None) -> Sequence[Any]:
        """A statement that fails leaves its transaction open."""

    @abstractmethod
    def literal(self, connection: Connection, value: object) -> str: ...

    @abstractmethod
    def is_refusal(self, error: Any) -> bool:
        """Whether a write failed on a rule of the schema's."""

    @abstractmethod
    def kill(self, connection: Connection, victim: int) -> bool:
        """False if there is no such connection."""

    def application_account(self, admin: DatabaseServer) -> DatabaseServer:
        """The account that the toolkit and the workload use on a new server."""
        return admin

    # The checker

    @abstractmethod
    def table_sql(self, name: str) -> str: ...

    def table_alias(self, name: str) -> str:
        return self.table_sql(name)

    @abstractmethod
    def reflect(self, connection: Connection) -> dict[str, Table]: ...

    @abstractmethod
    def column_for(self, connection: Connection, table: Table, expression: str) -> Column:
        """The column that the server would make to hold an expression's results."""

    @abstractmethod
    def selected(self, column: Column, stored: str, declared: str | None) -> str:
        """SQL that reads the value whole, in any session time zone. `declared` is from the config's `types`."""

    @abstractmethod
    def shown(self, column: Column, value: Any, declared: str | None) -> Any:
        """What `selected` gave, as a document shows it."""

    @abstractmethod
    def key_text(self, column: Column, stored: str) -> str: ...

    @abstractmethod
    def collated(self, column: Column, value: str) -> str:
        """Text that compares as the column's own does."""

    # The workload

    @abstractmethod
    def one_row(self, table: Table, condition: str) -> str:
        """The end of a SELECT, UPDATE or DELETE that takes one of the rows that match."""

    @abstractmethod
    def shuffled(self, columns: str, seed: int) -> str: ...

    # Triggers that watch

    @abstractmethod
    def recording_moves(self, expansion_gate: str, cascade_gate: str) -> list[str]:
        """They make `harness_moves` and fill it. A row that is marked as done waits for the lock of its kind."""

    @abstractmethod
    def gating_writes(
        self, connection: Connection, tables: Sequence[str], asking: str, gate: str, seconds: int
    ) -> list[str]:
        """They make `harness_writes`. Each statement that writes takes both locks, and is then noted there."""

    # Whole tables

    @abstractmethod
    def creating(self, statements: Sequence[str]) -> tuple[list[str], list[str]]:
        """For MySQL's CREATE TABLE statements: what to run before the rows are loaded, and what after."""

    @abstractmethod
    def copy_and_swap(self, connection: Connection, table: str) -> None: ...

    @abstractmethod
    def copy_database(self, server: DatabaseServer, original: str, copy: str) -> None:
        """Every table and its rows, into a database that is empty."""
