"""Calls to the engine, with every way that it can fail sorted into outage or refusal."""

import base64
import json
import logging
import warnings
from collections.abc import Callable
from typing import Any

from toolkit.config import SearchConfig
from toolkit.config.credentials import password, verifying_context
from toolkit.config.urls import malformed_url, parse_url
from toolkit.errors import ConfigError, Outage, ToolkitError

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
        super().__init__(f"OpenSearch refused a request (HTTP {status}): {reason}.")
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
        hosts = [_host(url, config) for url in urls]
        self.address = ", ".join(f"{host['host']}:{host['port']}" for host in hosts)
        self._exceptions = opensearchpy.exceptions
        serializer: Any = _Unparsed()
        # A failed request moves on to each other host once. Any further retry is the caller's decision.
        self.api = opensearchpy.OpenSearch(
            hosts,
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
        except (self._exceptions.SerializationError, AttributeError):
            # The second comes from an error reply that is JSON, but not an object.
            raise self._not_opensearch() from None
        except self._exceptions.TransportError as error:
            raise self._translate(error) from None

    def close(self) -> None:
        self.api.close()

    def _not_opensearch(self) -> SearchOutage:
        return SearchOutage(
            f"The server at {self.address} does not answer like OpenSearch. Check search.url."
        )

    def _translate(self, error: Any) -> ToolkitError:
        place = f"OpenSearch at {self.address}"
        if isinstance(error, self._exceptions.SSLError):
            return SearchOutage(f"TLS to {place} failed: {error.error}. Check search.url and search.ca_file.")
        if isinstance(error, self._exceptions.ConnectionTimeout):
            return SearchOutage(f"{place} did not answer in time. Check its load, or raise search.timeout.")
        if isinstance(error, self._exceptions.ConnectionError):
            cause = (
                getattr(getattr(error.info, "__cause__", None), "strerror", None)
                or "the connection was closed"
            )
            return SearchOutage(f"Cannot reach {place}: {cause}. Check that it is running, and search.url.")
        status = error.status_code
        detail = error.info.get("error") if isinstance(error.info, dict) else None
        error_type = detail.get("type", "") if isinstance(detail, dict) else ""
        reason = error_reason(detail or error.error or "no reason given")[:1000]
        if status == 401:
            return SearchOutage(f"{place} refused the login (HTTP 401). Check the user and password.")
        if status in (403, 408, 429) or status >= 500 or status < 400:
            return SearchOutage(f"{place} answered HTTP {status}: {reason}.", status=status)
        return SearchRefusal(status, error_type, reason)


def _host(text: str, config: SearchConfig) -> dict[str, Any]:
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
    if url.user:
        login = f"{url.user}:{password(config, url.password)}"
        # The client's own header would be latin1, which the engine reads as UTF-8.
        host["headers"] = {"authorization": "Basic " + base64.b64encode(login.encode()).decode()}
    return host
