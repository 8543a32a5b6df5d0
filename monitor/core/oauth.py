"""OAuth's client credentials grant (RFC 6749, section 4.4)."""

import base64
import json
import ssl
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

_TIMEOUT_SECONDS = 5
_ASSUMED_SECONDS = 300.0  # `expires_in` is optional


class Token(NamedTuple):
    text: str
    seconds: float  # for which it is valid


def request_token(
    url: str, client_id: str, secret: str, scope: str | None, tls: ssl.SSLContext | None = None
) -> Token:
    """Raises `OSError`, whose message holds no secret."""
    form = {"grant_type": "client_credentials", **({"scope": scope} if scope else {})}
    request = Request(url, urlencode(form).encode())
    # A redirect must not carry the secret to another host.
    request.add_unredirected_header("Authorization", basic(*map(quote_plus, (client_id, secret))))
    try:
        with urlopen(request, timeout=_TIMEOUT_SECONDS, context=tls) as response:
            answer = json.load(response)
        token = Token(answer["access_token"], float(answer.get("expires_in") or _ASSUMED_SECONDS))
        if token.text.isascii() and token.text.isprintable():
            return token
    except (AttributeError, HTTPException, KeyError, TypeError, ValueError):
        pass
    raise OSError("its source gave no token")


def basic(user: str, password: str) -> str:
    """The `Authorization` header of HTTP's basic scheme."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
