"""Schemas from a Confluent-style registry."""

import contextlib
import http.client
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from typing import NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from monitor.config.registry import RegistryConfig
from monitor.core.errors import ConfigError
from monitor.core.oauth import basic, request_token
from monitor.core.times import SECOND
from monitor.decode.rejects import SchemaUnavailable

# No such subject, version or schema. Any other 404 may be a wrong address or a proxy's answer.
_NOT_FOUND = (40401, 40402, 40403)
_LONGEST_ANSWER = 2**24
_CONTEXT = re.compile(r":\.[^:]*:")  # starts a subject that is outside the default context
_TOKEN_LIFE_USED = 0.8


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
    subject: str | None = None


class _Refusal(msgspec.Struct):
    error_code: int


class _Credentials:
    """The headers that say who is asking. Lookups on several threads share one OAuth token."""

    def __init__(self, config: RegistryConfig) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._token, self._good_until = "", 0.0

    def headers(self) -> dict[str, str]:
        config = self._config
        found = {
            "Authorization": self._authorization(),
            "target-sr-cluster": config.logical_cluster,
            "Confluent-Identity-Pool-Id": config.identity_pool,
        }
        return {name: value for name, value in found.items() if value}

    def refused(self) -> None:
        """A token may be revoked before its time."""
        self._good_until = 0.0

    def _authorization(self) -> str | None:
        config = self._config
        if config.username and config.password:
            return basic(config.username, config.password.get_secret_value())
        if not (oauth := config.oauth):
            return f"Bearer {config.token.get_secret_value()}" if config.token else None
        with self._lock:
            if (now := time.monotonic()) >= self._good_until:
                tls = ssl.create_default_context()  # the provider is often a public one
                if config.ca_file:
                    tls.load_verify_locations(config.ca_file)
                client = oauth.client_id, oauth.client_secret.get_secret_value()
                try:
                    self._token, seconds = request_token(oauth.token_url, *client, oauth.scope, tls)
                except OSError as error:
                    raise OSError(f"no OAuth token from {oauth.token_url}: {error}") from None
                self._good_until = now + _TOKEN_LIFE_USED * seconds
            return f"Bearer {self._token}"


class Registry:
    """Looks up the schemas of one topic's messages."""

    def __init__(self, config: RegistryConfig, topic: str | None) -> None:
        self._config, self._topic = config, topic
        self._credentials = _Credentials(config)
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
        # Each context has its own ids, and the topic's subject tells the registry which is meant.
        if self._topic and path.startswith("ids/"):
            with contextlib.suppress(NoSuchSchema):  # the subject may have another name
                return self._fetch(path, subject=f"{self._topic}-value")
        return self._fetch(path)

    def _fetch(self, path: str, **scope: str) -> Schema:
        answer, form = self._get(f"schemas/{path}", **scope), {}
        if answer.schema_type == "JSON":  # such messages are read without their schema
            return Schema("JSON", answer.schema, [])
        if answer.schema_type == "PROTOBUF":
            form = {"format": "serialized"}
            answer = self._get(f"schemas/{path}", **scope, **form)
        references: list[tuple[str, str]] = []
        seen: set[tuple[str, str]] = set()

        def gather(parent: _Answer) -> None:
            context = _CONTEXT.match(parent.subject or "")
            for each in parent.references or ():
                inherited = context[0] if context and not _CONTEXT.match(each.subject) else ""
                subject = quote(inherited + each.subject, safe="")
                place = f"subjects/{subject}/versions/{each.version}"
                if (each.name, place) not in seen:
                    seen.add((each.name, place))
                    gather(child := self._get(place, deleted="true", **form))
                    references.append((each.name, child.schema))

        gather(answer)
        return Schema(answer.schema_type, answer.schema, references)

    def _get(self, path: str, **query: str) -> _Answer:
        config = self._config
        url = f"{config.url.rstrip('/')}/{path}?{urlencode(query)}".rstrip("?")
        request = urllib.request.Request(url)
        request.add_header("Accept", "application/vnd.schemaregistry.v1+json, application/json")
        try:
            for header in self._credentials.headers().items():
                request.add_unredirected_header(*header)  # they must not reach another host
            with self._opener.open(request, timeout=config.timeout / SECOND) as response:
                return msgspec.json.decode(response.read(_LONGEST_ANSWER), type=_Answer)
        except urllib.error.HTTPError as error:
            with error:
                if error.code == 404 and _error_code(error) in _NOT_FOUND:
                    raise NoSuchSchema from None
            if error.code == 401:
                self._credentials.refused()
            hint = "; check the credentials" if error.code in (401, 403) else ""
            cause = f"it answered HTTP {error.code}{hint}"
        except msgspec.DecodeError:
            cause = "its answer is not a schema; check `schema_registry.url`"
        except (OSError, http.client.HTTPException) as error:
            cause = str(getattr(error, "reason", None) or error)
        raise SchemaUnavailable(f"cannot get a schema from the registry at {config.url}: {cause}")


def _error_code(response: urllib.error.HTTPError) -> int | None:
    try:
        return msgspec.json.decode(response.read(_LONGEST_ANSWER), type=_Refusal).error_code
    except (msgspec.DecodeError, OSError, http.client.HTTPException):
        return None
