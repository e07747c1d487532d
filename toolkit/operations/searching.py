"""`toolkit search`."""

from toolkit.deployment import Deployment
from toolkit.documents.steps.vectors import checked
from toolkit.errors import ConfigError, Outage, ToolkitError, describe
from toolkit.search.query import Found, search_similar, search_text


def find_text(deployment: Deployment, name: str, query: str, limit: int) -> Found:
    declared = deployment.config.entity[name]
    return search_text(deployment.search, declared.index, query, limit, list(declared.vector))


def find_similar(deployment: Deployment, name: str, text: str, vector_name: str | None, limit: int) -> Found:
    vectors = {vector.name: vector for vector in deployment.registry.vectors(name)}
    if not vectors:
        raise ConfigError(
            f"{name} has no vector. Add [entity.{name}.vector.NAME], and run `toolkit rebuild`."
        )
    if not text.strip():
        raise ConfigError("--similar needs some text.")
    if vector_name not in vectors and (vector_name or len(vectors) > 1):
        raise ConfigError(f"Choose one of the vectors of {name} with --vector: {', '.join(vectors)}.")
    vector = vectors[vector_name or next(iter(vectors))]
    try:
        numbers = checked(vector.embedder.embed_query(text), vector.embedder.dimensions)
    except ToolkitError:
        raise
    except Exception as error:
        raise Outage(f"The embedder of {name}.{vector.name} is failing: {describe(error)}") from None
    return search_similar(
        deployment.search, deployment.config.read_alias(name), vector.name, numbers, limit, list(vectors)
    )
