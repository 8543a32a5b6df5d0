"""The HTTP routes and their authentication."""

import asyncio
import base64
import contextlib
import hmac
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from monitor.core.snapshot import Snapshot
from monitor.core.times import MINUTE, SECOND, wall_clock
from monitor.export import api, page, shipped
from monitor.export.prometheus import CONTENT_TYPE, Exposition
from monitor.export.text import printable

STUCK_AFTER = 5 * MINUTE

_PROBES = ("/healthz", "/readyz")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_CHUNK_BYTES = 2**16
_SEND_SECONDS = 60
_PAGE_SECONDS = 2.0  # how long a model's status is cached, for all viewers
_PAGE_REST = 10  # or this many times what it took to make, so that viewers cannot slow the monitor


def application(latest: Callable[[], Snapshot], token: str | None) -> web.Application:
    routes = _Routes(latest)
    app = web.Application(middlewares=[_require(token)] if token else [])
    app.router.add_get("/", routes.page)
    app.router.add_get("/status.json", routes.status)
    for path in api.ROUTES:
        app.router.add_get(path, routes.api)
    app.router.add_get("/runbooks", routes.runbooks)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get("/healthz", routes.health)
    app.router.add_get("/readyz", routes.readiness)
    app.on_cleanup.append(routes.close)
    return app


def _offered_token(authorization: str) -> bytes:
    """The bearer token, or the password of basic authentication, which browsers use."""
    scheme, _, credentials = authorization.partition(" ")
    with contextlib.suppress(ValueError):
        if scheme.lower() == "bearer":
            return credentials.strip().encode()
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    return b""


def _require(token: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = _offered_token(request.headers.get("Authorization", ""))
        if request.path in _PROBES or hmac.compare_digest(offered, token.encode()):
            return await handler(request)
        return web.Response(
            status=401,
            text="Send the token as a bearer token, or as the password with any user name.\n",
            headers=[("WWW-Authenticate", f'{way} realm="monitor"') for way in ("Basic", "Bearer")],
        )

    return check


async def _send(request: web.Request, body: bytes, content_type: str) -> web.StreamResponse:
    """Send in chunks, so that a stalled client does not hold a copy of the whole body."""
    response = web.StreamResponse(headers={**_HEADERS, "Content-Type": content_type})
    response.content_length = len(body)
    try:
        async with asyncio.timeout(_SEND_SECONDS):
            await response.prepare(request)
            for start in range(0, len(body) if request.method == "GET" else 0, _CHUNK_BYTES):
                await response.write(body[start : start + _CHUNK_BYTES])
    except (TimeoutError, ConnectionError):
        if request.transport:
            request.transport.abort()
    return response


class _Routes:
    """Scrapes and the page are rendered on a thread each, so that they never delay a probe."""

    def __init__(self, latest: Callable[[], Snapshot]) -> None:
        self._latest = latest
        self._exposition = Exposition()
        self._scrapes = ThreadPoolExecutor(1, "scrape")
        self._pages = ThreadPoolExecutor(1, "page")
        self._statuses: dict[str | None, tuple[float, bytes]] = {}

    async def close(self, _: web.Application) -> None:
        for worker in (self._scrapes, self._pages):
            worker.shutdown(cancel_futures=True)

    async def metrics(self, request: web.Request) -> web.StreamResponse:
        work = self._scrapes.submit(lambda: self._exposition.render(self._latest()))
        return await _send(request, await asyncio.wrap_future(work), CONTENT_TYPE)

    async def health(self, _: web.Request) -> web.Response:
        age = wall_clock() - self._latest().taken_at
        if age > STUCK_AFTER:
            return web.Response(status=503, text=f"no new results for {age // SECOND} s\n")
        return web.Response(text="ok\n")

    async def readiness(self, _: web.Request) -> web.Response:
        if problems := self._latest().problems:
            return web.Response(status=503, text="".join(f"{printable(p)}\n" for p in problems))
        return web.Response(text="ready\n")

    async def page(self, _: web.Request) -> web.Response:
        # `frame-ancestors` works only as a header. The rest of the policy is in the page.
        headers = {**_HEADERS, "Content-Security-Policy": "frame-ancestors 'none'"}
        return web.Response(text=page.document(), content_type="text/html", headers=headers)

    async def runbooks(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(shipped.FOLDER / "runbooks.html", headers=_HEADERS)

    async def status(self, request: web.Request) -> web.StreamResponse:
        work = self._pages.submit(self._status, request.query.get("model"))
        return await _send(request, await asyncio.wrap_future(work), "application/json")

    async def api(self, request: web.Request) -> web.StreamResponse:
        def render() -> bytes:
            found = api.answer(api.ROUTES[request.path], self._latest(), dict(request.query))
            return json.dumps(found, allow_nan=False).encode()

        try:
            body = await asyncio.wrap_future(self._pages.submit(render))
        except api.Refusal as refusal:
            error = {"error": str(refusal)}
            return web.json_response(error, status=refusal.status, headers=_HEADERS)
        return await _send(request, body, "application/json")

    def _status(self, wanted: str | None) -> bytes:
        snapshot = self._latest()
        name = wanted if any(model.name == wanted for model in snapshot.models) else None
        now, began = time.monotonic(), time.thread_time()
        self._statuses = {key: kept for key, kept in self._statuses.items() if kept[0] > now}
        if name not in self._statuses:
            body = page.live_status(snapshot, name).encode()
            rest = max(_PAGE_SECONDS, _PAGE_REST * (time.thread_time() - began))
            self._statuses[name] = (time.monotonic() + rest, body)
        return self._statuses[name][1]
