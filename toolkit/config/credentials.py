"""Passwords and certificates that the config points to."""

import os
import ssl

from toolkit.config.loading import read_user_file
from toolkit.config.settings import ServerConfig
from toolkit.errors import ConfigError


def password(server: ServerConfig, in_url: str | None) -> str:
    if in_url:
        return in_url
    if server.password_env:
        return secret("password_env", server.password_env)
    return read_user_file(server.password_file).rstrip("\n") if server.password_file else ""


def secret(key: str, variable: str) -> str:
    if variable not in os.environ:
        raise ConfigError(f"{key} names {variable}, which is not set.")
    return os.environ[variable]


def verifying_context(server: ServerConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=server.ca_file)
    except OSError as error:
        raise ConfigError(f"Cannot use the ca_file {server.ca_file}: {error.strerror}.") from None
    # From Python 3.13 this refuses a CA with no key usage, which is what OpenSearch's own recipe makes.
    # The chain and the host name are verified without it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
