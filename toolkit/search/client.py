"""Calls to the engine, with every way that it can fail sorted into outage or refusal."""

import json
import logging
import re
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

from toolkit.config import SearchConfig
from toolkit.config.credentials import verifying_context
from toolkit.config.urls import malformed_url, parse_url
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.search.engines import ELASTICSEARCH, OPENSEARCH, Engine
from toolkit.search.login import Signer, login_options

_BUSY_STATUSES = (429, 502, 503, 504)
_URL_FORM = "http(s)://[USER:PASSWORD@]HOST[:PORT]"


class SearchOutage(Outage):
    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """None if nothing answered."""

    @property
    def busy(self) -> bool:
        """The engine answered, and asked for a pause."""
        return self.status in _BUSY_STATUSES


class SearchRefusal(ToolkitError):
    """The engine understood the request and will never accept it."""

    def __init__(self, status: int, error_type: str, reason: str) -> None:
        super().__init__(f"The search engine refused a request (HTTP {status}): {reason}.")
        self.status = status
        self.error_type = error_type
        self.reason = reason


def error_reason(error: Any) -> str:
    """An engine error and its causes, as one line."""
    if not isinstance(error, dict):
        return str(error)
    reason = f"{error.get('type')}: {error.get('reason')}"
    return f"{reason}; {error_reason(error['caused_by'])}" if "caused_by" in error else reason


class _Unparsed:
    """Leaves replies and ready-made bodies alone: the client's own JSON handling turns exact numbers into floats."""

    mimetype = "application/json"

    def loads(self, body: str) -> str:
        return body

    def dumps(self, body: Any) -> bytes:
        return body if isinstance(body, bytes) else json.dumps(body).encode()


class SearchClient:
    """`api` is opensearch-py's client. Run its methods through `call`, as in `call(api.indices.get, index=name)`."""

    def __init__(self, config: SearchConfig) -> None:
        # Imported here because it is slow, and several commands never reach the engine.
        import opensearchpy

        self.config = config
        urls = config.url.split(",") if isinstance(config.url, str) else config.url
        if not any(urls):
            raise ConfigError(f"Set search.url in the config, or TOOLKIT_SEARCH_URL, to {_URL_FORM}.")
        self._signer = Signer(config.aws_region) if config.aws_region else None
        hosts = [_host(url, config, self._signer) for url in urls]
        self.address = ", ".join(f"{host['host']}:{host['port']}" for host in hosts)
        self._exceptions = opensearchpy.exceptions
        serializer: Any = _Unparsed()
        self._engine: Engine | None = None
        client = self

        class Listening(opensearchpy.Urllib3HttpConnection):
            def perform_request(self, *arguments: Any, **options: Any) -> Any:
                status, headers, body = super().perform_request(*arguments, **options)
                client._engine = ELASTICSEARCH if "x-elastic-product" in headers else OPENSEARCH
                return status, headers, body

        # A failed request moves on to each other host once. Any further retry is the caller's decision.
        self.api = opensearchpy.OpenSearch(
            hosts,
            connection_class=Listening,
            serializer=serializer,
            max_retries=len(hosts) - 1,
            retry_on_timeout=True,
            timeout=config.timeout,
            pool_maxsize=8,
        )
        # It logs a traceback for each failure that is reported properly here.
        logging.getLogger("opensearch").setLevel(logging.CRITICAL)
        # It repeats the engine's deprecation log as warnings about lines of Python.
        warnings.simplefilter("ignore", opensearchpy.exceptions.OpenSearchWarning)

    @property
    def engine(self) -> Engine:
        """Elasticsearch names itself in a header of every reply, even one that refuses the request."""
        if self._engine is None:
            self.call_for_text(self.api.info, ignore=(400, 403, 404, 405))
        return self._engine or OPENSEARCH

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Empty if the server does not tell, or is an OpenSearch that passes for an old Elasticsearch."""
        about = self.call(self.api.info, ignore=(400, 405) if self.engine is ELASTICSEARCH else ()).get(
            "version", {}
        )
        is_disguised = self.engine is OPENSEARCH and "distribution" not in about
        return () if is_disguised else tuple(map(int, re.findall(r"\d+", about.get("number", ""))[:3]))

    def call(self, method: Callable[..., Any], **arguments: Any) -> Any:
        """The parsed reply. The standard library parses it because it accepts lone surrogates."""
        reply = self.call_for_text(method, **arguments)
        try:
            return json.loads(reply)
        except ValueError:
            raise self._not_opensearch() from None

    def call_for_text(
        self, method: Callable[..., Any], *, wait: float | None = None, **arguments: Any
    ) -> str:
        """The reply as it was sent. `wait` replaces the configured timeout."""
        try:
            return str(method(**arguments, request_timeout=wait or self.config.timeout))
        except self._exceptions.SerializationError, AttributeError:
            # The second comes from an error reply that is JSON, but not an object.
            raise self._not_opensearch() from None
        except self._exceptions.TransportError as error:
            raise self._translate(error) from None

    def close(self) -> None:
        self.api.close()

    def _not_opensearch(self) -> SearchOutage:
        return SearchOutage(
            f"The server at {self.address} does not answer like OpenSearch or Elasticsearch. Check search.url."
        )

    def _translate(self, error: Any) -> ToolkitError:
        place = f"the search engine at {self.address}"
        if isinstance(error.info, ToolkitError):
            return SearchOutage(str(error.info))
        if isinstance(error, self._exceptions.SSLError):
            return SearchOutage(f"TLS to {place} failed: {error.error}. Check search.url and search.ca_file.")
        if isinstance(error, self._exceptions.ConnectionTimeout):
            return SearchOutage(
                f"{place.capitalize()} did not answer in time. Check its load, or raise search.timeout."
            )
        if isinstance(error, self._exceptions.ConnectionError):
            cause = (
                getattr(getattr(error.info, "__cause__", None), "strerror", None)
                or "the connection was closed"
            )
            return SearchOutage(f"Cannot reach {place}: {cause}. Check that it is running, and search.url.")
        status = error.status_code
        if self._signer and status in (401, 403):
            self._signer.forget()
        # Amazon's own refusals have a message in place of an error.
        detail = (
            error.info.get("error", error.info.get("message", error.info.get("Message")))
            if isinstance(error.info, dict)
            else None
        )
        error_type = detail.get("type", "") if isinstance(detail, dict) else ""
        reason = error_reason(detail or error.error or "no reason given")[:1000]
        if status == 401:
            return SearchOutage(
                f"{place.capitalize()} refused the login (HTTP 401). Check the user and password, or the key."
            )
        if status in (403, 408, 429) or status >= 500 or status < 400:
            return SearchOutage(f"{place.capitalize()} answered HTTP {status}: {reason}.", status=status)
        return SearchRefusal(status, error_type, reason)


def _host(text: str, config: SearchConfig, signer: Signer | None) -> dict[str, Any]:
    url = parse_url(text, ("http", "https"))
    if not url or not url.host:
        raise malformed_url("search.url", _URL_FORM)
    secure = url.scheme == "https"
    host: dict[str, Any] = {
        "host": url.host,
        "port": url.port or (443 if secure else 80),
        "url_prefix": url.path.rstrip("/"),
    }
    if secure:
        host |= {"use_ssl": True, "ssl_context": verifying_context(config)}
    return host | login_options(url, config, signer)
