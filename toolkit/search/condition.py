"""Whether an index could take a write now, as far as can be told without writing."""

from dataclasses import dataclass

from toolkit.errors import ToolkitError
from toolkit.search.client import SearchOutage, SearchRefusal
from toolkit.search.indexes import Indexes, IndexState

_WRITE_BLOCKS = ("index.blocks.write", "index.blocks.read_only", "index.blocks.read_only_allow_delete")


@dataclass
class IndexCondition:
    state: IndexState | None = None
    documents: int | None = None
    """As of the last refresh."""
    problem: str | None = None


def index_condition(indexes: Indexes, name: str) -> IndexCondition:
    """Raises SearchOutage if the engine cannot even say whether there is such an index."""
    condition = IndexCondition()
    try:
        condition.state = indexes.require(name)
        index = condition.state.name
        settings = indexes.settings(index)
        for block in _WRITE_BLOCKS:
            if settings.get(block) == "true":
                condition.problem = f"The index {index} is not taking writes. Clear its setting {block}."
        condition.documents = indexes.count(index)
    except ToolkitError as error:
        if isinstance(error, SearchOutage) and condition.state is None:
            raise
        is_closed = isinstance(error, SearchRefusal) and error.error_type == "index_closed_exception"
        condition.problem = f"The index {index} is closed. Open it." if is_closed else str(error)
    return condition
