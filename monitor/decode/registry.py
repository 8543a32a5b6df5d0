"""Schemas from a Confluent-style registry."""

import base64
import http.client
import ssl
import urllib.error
import urllib.request
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from monitor.config.streams import RegistryConfig
from monitor.core.errors import ConfigError
from monitor.core.times import SECOND
from monitor.decode.rejects import SchemaUnavailable

# No such subject, version or schema. Any other 404 may be a wrong address or a proxy's answer.
_NOT_FOUND = (40401, 40402, 40403)
_LONGEST_ANSWER = 2**24


class NoSuchSchema(Exception):
    """The registry answered that it does not have it."""


class Schema(NamedTuple):
    type: str  # AVRO, PROTOBUF or JSON
    text: str  # for Protobuf, a file descriptor in base64
    references: list[tuple[str, str]]  # names and texts, each after those that it needs


class _Reference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class _Answer(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class Registry:
    def __init__(self, config: RegistryConfig) -> None:
        self._config = config
        try:
            context = ssl.create_default_context(cafile=config.ca_file)
            if config.cert_file:
                context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            problem = f"cannot load `ca_file`, `cert_file` or `key_file`: {error.strerror}"
            raise ConfigError(f"schema_registry: {problem}") from None
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context))

    def fetch(self, path: str) -> Schema:
        """The schema at a path such as `ids/7`, with all that it refers to."""
        answer, query = self._get(f"schemas/{path}"), ""
        if answer.schema_type == "JSON":  # such messages are read without their schema
            return Schema("JSON", answer.schema, [])
        if answer.schema_type == "PROTOBUF":
            answer = self._get(f"schemas/{path}?format=serialized")
            query = "&format=serialized"
        references: list[tuple[str, str]] = []
        seen: set[_Reference] = set()

        def gather(parent: _Answer) -> None:
            for each in parent.references or ():
                if each not in seen:
                    seen.add(each)
                    place = f"subjects/{quote(each.subject, safe='')}/versions/{each.version}"
                    gather(child := self._get(f"{place}?deleted=true{query}"))
                    references.append((each.name, child.schema))

        gather(answer)
        return Schema(answer.schema_type, answer.schema, references)

    def _get(self, path: str) -> _Answer:
        config = self._config
        request = urllib.request.Request(f"{config.url.rstrip('/')}/{path}")
        request.add_header("Accept", "application/vnd.schemaregistry.v1+json, application/json")
        if config.token:  # a redirect must not carry it to another host
            request.add_unredirected_header(
                "Authorization", f"Bearer {config.token.get_secret_value()}"
            )
        elif config.password:
            pair = f"{config.username}:{config.password.get_secret_value()}".encode()
            request.add_unredirected_header(
                "Authorization", f"Basic {base64.b64encode(pair).decode()}"
            )
        try:
            with self._opener.open(request, timeout=config.timeout / SECOND) as response:
                return msgspec.json.decode(response.read(_LONGEST_ANSWER), type=_Answer)
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 404 and _error_code(error) in _NOT_FOUND:
                    raise NoSuchSchema from None
            hint = "; check the credentials" if error.code in (401, 403) else ""
            cause = f"it answered HTTP {error.code}{hint}"
        except msgspec.DecodeError:
            cause = "its answer is not a schema; check `schema_registry.url`"
        except (OSError, http.client.HTTPException) as error:
            cause = str(getattr(error, "reason", None) or repr(error))
        raise SchemaUnavailable(f"cannot get a schema from the registry at {config.url}: {cause}")


def _error_code(response: urllib.error.HTTPError) -> int | None:
    try:
        return msgspec.json.decode(response.read(_LONGEST_ANSWER), type=_Refusal).error_code
    except (msgspec.DecodeError, OSError, http.client.HTTPException):
        return None
