"""How to reach a schema registry."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from monitor.config.base import Duration, File, Name, Section
from monitor.core.times import SECOND

_HEADER_VALUE = r"^[!-~]+$"


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("give credentials under their own keys, not in the address")
    return url


_Address = Annotated[str, AfterValidator(_address)]


class OAuthConfig(Section):
    token_url: _Address
    """The identity provider's token endpoint."""
    client_id: Name
    """The client, for the client credentials grant."""
    client_secret: SecretStr
    """Its secret."""
    scope: Name | None = None
    """The scopes to ask for, with spaces between them."""


class RegistryConfig(Section):
    url: _Address
    """The schema registry's address. With it, messages that name a schema are read with it."""
    username: Name | None = None
    """The user, or API key, for basic authentication."""
    password: SecretStr | None = None
    """The password, or API secret, for basic authentication."""
    token: SecretStr | None = None
    """A bearer token."""
    oauth: OAuthConfig | None = None
    """Where to get bearer tokens. Each is replaced before it expires."""
    logical_cluster: str | None = Field(default=None, pattern=_HEADER_VALUE)
    """The registry's cluster, such as `lsrc-abc123`. Confluent Cloud needs it beside a token."""
    identity_pool: str | None = Field(default=None, pattern=_HEADER_VALUE)
    """Confluent Cloud's identity pool for the token, such as `pool-abcd`."""
    ca_file: File | None = None
    """The certificates to trust, in place of the system's."""
    cert_file: File | None = None
    """A client certificate, for mutual TLS."""
    key_file: File | None = None
    """Its private key, unless `cert_file` holds it."""
    timeout: Duration = Field(default=5 * SECOND, gt=0)
    """How long to wait for an answer before trying again."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("`username` and `password` go together")
        if sum(map(bool, (self.token, self.oauth, self.username))) > 1:
            raise ValueError("give only one of `token`, `oauth`, and `username` with `password`")
        if self.token and not re.fullmatch("[!-~]+", self.token.get_secret_value()):
            raise ValueError("`token` has a space, a line break or a character outside ASCII")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs `cert_file`")
        return self
