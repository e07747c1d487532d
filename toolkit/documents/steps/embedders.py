"""Whatever turns texts into vectors: a local model, or the user's function."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from toolkit.config import VectorConfig
from toolkit.documents.usercode.plugins import Plugin
from toolkit.errors import BrokenEntity, ToolkitError, needs_extra

_LOADING = threading.Lock()


class Embedder:
    """Nothing is loaded until it is needed."""

    def __init__(self, declared: VectorConfig, plugin: Plugin | None) -> None:
        self._declared = declared
        self._plugin = plugin
        self.identity = declared.model or ""
        """Vectors are reused for as long as this stays the same."""
        if plugin and not declared.model:
            program = plugin.program
            texts = [program.entry.text, *(source.text for _, source in sorted(program.imports.items()))]
            code = hashlib.sha256(b"".join(texts).replace(b"\r\n", b"\n")).hexdigest()
            self.identity = f"{declared.call} {code}"
        if plugin:
            self.identity += f" {declared.dimensions}"

    @property
    def dimensions(self) -> int:
        return self._declared.dimensions or _known_dimensions(self.identity)

    def load(self) -> Callable[[list[str]], Iterable[Any]]:
        """Raises BrokenEntity for a mistake in the config, and anything else for a model that is out of reach."""
        if self._plugin:
            return self._plugin.call
        with _LOADING:
            embed: Callable[[list[str]], Iterable[Any]] = _model(self.identity, self.dimensions).embed
        return embed

    def embed_query(self, text: str) -> Any:
        """Some models embed a question in another way than a passage."""
        embed = self._plugin.call if self._plugin else _model(self.identity, self.dimensions).query_embed
        (vector,) = embed([text])
        return vector


def _fastembed() -> Any:
    try:
        with needs_extra("vectors", "A vector's `model`"):
            import fastembed
    except ToolkitError as error:
        raise BrokenEntity(str(error)) from None
    return fastembed


@cache
def _own_models() -> dict[str, int]:
    return {each["model"].lower(): each["dim"] for each in _fastembed().TextEmbedding.list_supported_models()}


def _known_dimensions(name: str) -> int:
    if name.lower() not in _own_models():
        raise BrokenEntity(
            f"fastembed does not list the model {name!r}. Check its name. "
            "For another ONNX model on Hugging Face, add its `dimensions`."
        )
    return _own_models()[name.lower()]


@cache
def _model(name: str, dimensions: int) -> Any:
    _register(name, dimensions)
    return _fastembed().TextEmbedding(name)


@cache
def _register(name: str, dimensions: int) -> None:
    if name.lower() not in _own_models():
        from fastembed.common.model_description import ModelSource, PoolingType

        _fastembed().TextEmbedding.add_custom_model(
            name, PoolingType.MEAN, True, ModelSource(hf=name), dimensions
        )
    elif dimensions != _known_dimensions(name):
        raise BrokenEntity(f"The model {name} has {_known_dimensions(name)} dimensions. Remove `dimensions`.")
