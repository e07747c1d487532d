"""The user's entities in a config of the scenario's own, which names none of the user's servers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from msgspec.structs import replace

from toolkit.config import Config, DatabaseConfig, SearchConfig, load_config
from toolkit.config.expansion import escaped, expand
from toolkit.config.loading import config_from
from toolkit.harness.subject.subjects import without_servers

_KEPT_SETTINGS = {
    "search": ("bulk_documents", "bulk_bytes", "max_document_bytes"),
    "poller": ("batch", "cascade_ids"),
}
_SHORT_TIMERS = {
    "retry_delays": ["1s", "1s"],
    "max_idle_wait": "50ms",
    "max_backoff": "250ms",
    "stuck_after": "1s",
}
_TRANSFORM = """from toolkit.harness.inside.tripwire import with_traps

transform = with_traps({entity!r}, {reference!r}, {base_dir!r})
"""


class DerivedConfig:
    """The file has no URL at all: child processes get both from their environment."""

    def __init__(
        self, original: Path, directory: Path, prefix: str, database_url: str, search_url: str
    ) -> None:
        self.path = directory / "toolkit.toml"
        self.prefix = prefix
        self.lock_name = f"{prefix}.poller"
        self._database_url, self._search_url = database_url, search_url
        raw = without_servers(original)
        theirs, families = expand(raw)
        self.settings: dict[str, Any] = {
            "entity": theirs["entity"],
            "base_dir": str(config_from(raw, original).base_dir),
        }
        """As TOML would read, with each `for_each` and ${..} spelled out, and with the user's own transforms."""
        if "default_entity" in theirs:
            self.settings["default_entity"] = families.get(
                theirs["default_entity"], [theirs["default_entity"]]
            )[0]
        for section, keys in _KEPT_SETTINGS.items():
            self.settings[section] = {
                key: value for key, value in theirs.get(section, {}).items() if key in keys
            }
        for entity in self.settings["entity"].values():
            entity["index"] = f"{prefix}_{entity['index']}"
            # An embedder may be a service of the user's, and may cost money.
            entity.pop("vector", None)
        # The audit would mend whatever a worker loses, and so hide it from the checker.
        self.change({"poller": _SHORT_TIMERS | {"lock_name": self.lock_name, "audit_share": 0}})

    def change(self, changes: Mapping[str, Any]) -> None:
        """Lay these settings over the present ones and rewrite the file. None removes a key."""
        _merge(self.settings, changes)
        entities = self.settings["entity"]
        trapped = {name: entity | {"transform": self._trap(name)} for name, entity in entities.items()}
        _write_whole(self.path, escaped(tomli_w.dumps(self.settings | {"entity": trapped})))
        read = load_config(self.path)
        self.direct: Config = replace(
            read,
            database=DatabaseConfig(url=self._database_url),
            search=replace(read.search, url=self._search_url, timeout=SearchConfig().timeout),
        )
        """For the runner's own use: around the links, and whatever its environment says."""
        self.declared: Config = replace(
            self.direct,
            entity={
                name: replace(entity, transform=entities[name].get("transform"))
                for name, entity in read.entity.items()
            },
        )
        """For the checker: with no traps."""

    def drop_analysis(self) -> None:
        """For an engine that lacks the token filters which the mapping files name."""
        for name, entity in self.direct.entity.items():
            if entity.mapping:
                text = (self.direct.base_dir / entity.mapping).read_text(encoding="utf-8")
                body = json.loads(text, object_hook=_without_analysis)
                plain = self.path.with_name(f"mapping_{name}.json")
                plain.write_text(json.dumps(body))
                self.change({"entity": {name: {"mapping": str(plain)}}})

    def _trap(self, entity: str) -> str:
        module = self.path.with_name(f"transform_{entity}.py")
        reference = self.settings["entity"][entity].get("transform")
        _write_whole(
            module, _TRANSFORM.format(entity=entity, reference=reference, base_dir=self.settings["base_dir"])
        )
        return f"{module}:transform"


def _without_analysis(part: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key not in ("analysis", "analyzer", "normalizer")}


def _write_whole(path: Path, text: str) -> None:
    """A running worker may read it at any moment."""
    draft = path.with_suffix(".draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def _merge(settings: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if value is None:
            settings.pop(key, None)
        elif isinstance(value, Mapping):
            _merge(settings.setdefault(key, {}), value)
        else:
            settings[key] = value
