"""The schema and scenario files that ship with the toolkit."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel has them inside the package; a checkout has them beside it.
_HOME = _PACKAGE if (_PACKAGE / "schema").is_dir() else _PACKAGE.parent

SCHEMA_DIR = _HOME / "schema"
SCENARIOS_DIR = _HOME / "scenarios"
