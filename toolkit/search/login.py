"""How a request proves who sends it: a password, an API key, or Amazon's signature."""

import base64
import re
import threading
from typing import Any

from toolkit.config import SearchConfig
from toolkit.config.credentials import password, secret
from toolkit.config.urls import ServerUrl
from toolkit.errors import ConfigError, Outage, describe, needs_extra

_SERVERLESS = re.compile(r"\.aoss(-fips)?\.(.+\.)?(amazonaws\.com(\.cn)?|on\.aws)$")


def login_options(url: ServerUrl, config: SearchConfig, signer: Signer | None) -> dict[str, Any]:
    """For one of the client's hosts."""
    if _SERVERLESS.search(url.host or ""):
        raise ConfigError(
            "search.url is an OpenSearch Serverless collection. Those have no refresh, no scroll and no setting for "
            "how long deletes are remembered, so an index there cannot be kept or proved right. Use a managed domain."
        )
    if sum(map(bool, (url.user, config.api_key_env, signer))) > 1:
        raise ConfigError("Choose one of a user in search.url, search.api_key_env and search.aws_region.")
    if signer:
        return {"http_auth": signer}
    if config.api_key_env:
        key = secret("api_key_env", config.api_key_env).strip()
        if not re.fullmatch(r"[\w+/=-]+", key, re.ASCII):
            raise ConfigError(
                f"{config.api_key_env} must hold the key in its `encoded` form, which is Base64."
            )
        return {"headers": {"authorization": f"ApiKey {key}"}}
    if url.user:
        login = f"{url.user}:{password(config, url.password)}"
        # The client's own header would be latin1, which the engine reads as UTF-8.
        return {"headers": {"authorization": "Basic " + base64.b64encode(login.encode()).decode()}}
    return {}


class Signer:
    """SigV4, with the credentials that the AWS command line would find. botocore renews those that expire."""

    def __init__(self, region: str) -> None:
        with needs_extra("aws", "search.aws_region"):
            import botocore.session

        self._new_session = botocore.session.get_session
        self._region = region
        self._sign: Any = None
        self._finding = threading.Lock()

    def __call__(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        try:
            return dict(self._signer()(method, url, body))
        except Exception as error:
            raise Outage(f"Cannot get AWS credentials: {describe(error).rstrip('.')}.") from None

    def forget(self) -> None:
        """After a refusal. botocore reads a credentials file only once, though another program may rotate it."""
        self._sign = None

    def _signer(self) -> Any:
        from opensearchpy import Urllib3AWSV4SignerAuth

        with self._finding:
            sign = self._sign
            if sign is None:
                credentials = self._new_session().get_credentials()
                if credentials is None:
                    raise Outage("there are none in the environment, in a profile or from a role")
                sign = self._sign = Urllib3AWSV4SignerAuth(credentials, self._region)
            return sign
