"""An entity's `builder`: the user's own queries, in place of a tree."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from toolkit.documents.model.ids import Id
from toolkit.documents.model.values import Document
from toolkit.documents.read.packing import BoundedReader
from toolkit.errors import BrokenEntity, ConfigError, describe

if TYPE_CHECKING:
    import sqlalchemy


class Builder(Protocol):
    """What an entity's `builder` factory returns."""

    def build(self, connection: sqlalchemy.Connection, ids: Sequence[Id]) -> Mapping[Id, Document]:
        """The documents for these ids, read on `connection`. An id left out is deleted from the index."""


class OwnBuilder:
    def __init__(
        self, factory: Callable[[], Builder], entity_name: str, index: str, parse_id: Callable[[object], Id]
    ) -> None:
        self._parse_id = parse_id
        place = f"entity.{entity_name}.builder"
        try:
            builder = factory()
            self._build = builder.build
        except Exception as error:
            raise BrokenEntity(f"{place}: cannot make the builder: {describe(error)}.") from None
        its_index = getattr(builder, "index", index)
        if its_index != index:
            raise ConfigError(
                f"{place}: the builder's index is {its_index!r}, but {entity_name} is read from "
                f"{index!r}. Remove the builder's `index`: the config names it."
            )

    def build(self, reader: BoundedReader, ids: Sequence[Id]) -> Mapping[Id, Document]:
        with reader.session.translated_errors():
            documents = self._build(reader.session.connection, ids)
            return {self._parse_id(key): document for key, document in documents.items()}
