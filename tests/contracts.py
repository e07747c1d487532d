"""A contract for import-linter, about something that no import shows."""

import ast
import re
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output

from toolkit.outbox.migrations import table_names

_OWN_TABLE = re.compile(rf"\b({'|'.join(table_names())})\b")
_ROOT = Path(__file__).parents[1]


class OwnTablesHaveOneHome(Contract):
    """No string outside the `allowed` packages names one of the toolkit's tables."""

    allowed = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        homes = [_ROOT.joinpath(*package.split(".")) for package in self.allowed]
        paths = [
            path for path in (_ROOT / "toolkit").rglob("*.py") if not any(map(path.is_relative_to, homes))
        ]
        mentions = [
            f"{path.relative_to(_ROOT)}:{node.lineno}"
            for path in paths
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and _OWN_TABLE.search(node.value)
        ]
        return ContractCheck(kept=not mentions, metadata={"mentions": mentions})

    def render_broken_contract(self, check):
        for place in check.metadata["mentions"]:
            output.print_error(
                f"{place} names a table of the toolkit's own. Put that statement in toolkit/outbox/."
            )
