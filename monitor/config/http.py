"""Protection for the HTTP port."""

from typing import Self

from pydantic import SecretStr, field_validator, model_validator

from monitor.config.base import File, Section


class HttpConfig(Section):
    token: SecretStr | None = None
    """A bearer token for `/metrics` and the status page. The probes stay open."""
    certificate: File | None = None
    """A PEM certificate chain. With it the port speaks only HTTPS."""
    key: File | None = None
    """The certificate's unencrypted private key, unless the certificate file holds it."""

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None:
            text = token.get_secret_value()
            if not text or not all("!" <= character <= "~" for character in text):
                raise ValueError("expected one or more ASCII letters, digits or punctuation marks")
        return token

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("`key` needs `certificate`")
        return self
