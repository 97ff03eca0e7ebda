"""What every request and WebSocket passes before it is read: the token, the size and the queue."""

import asyncio
import time
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nasion.gallery import StorageError, acting_as
from nasion.server.access import Access, is_public, route_path
from nasion.server.metrics import Metrics
from nasion.server.problems import refuse
from nasion.server.settings import Settings
from nasion.server.sockets import GuardedSocket, check_origin

_MAX_JSON_BYTES = 16_000
_LEAST_BYTES_PER_S = 10_000
_CLIENT_LEFT = 499  # No answer is sent; the metrics count it as proxies do.
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'"
_SWAGGER_POLICY = _POLICY.replace("'self'", "'self' 'unsafe-inline'", 1)


class Arrivals:
    """The bodies that are on their way, none of which may hold its place for ever."""

    def __init__(self, stall_s: float) -> None:
        self._stall_s, self._stopping = stall_s, False
        self._waits: set[asyncio.Timeout] = set()

    def stop(self) -> None:
        """Refuse them now, so that the server can shut down."""
        self._stopping = True
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    def bounded(self, receive: Receive, limit: int) -> Receive:
        """Stop a body that outgrows the limit, stalls or trickles."""
        started, received, complete = time.monotonic(), 0, False

        async def bounded() -> Message:
            nonlocal received, complete
            if complete:  # All that can still come is the news that the client has left.
                return await receive()
            behind_s = max(time.monotonic() - started - received / _LEAST_BYTES_PER_S, 0)
            message = await self._within(self._stall_s - behind_s, receive)
            received += len(message.get("body", b""))
            complete = not message.get("more_body")
            _check_size(received, limit)
            return message

        return bounded

    async def _within(self, seconds: float, receive: Receive) -> Message:
        wait = asyncio.timeout(0 if self._stopping else seconds)
        self._waits.add(wait)
        try:
            async with wait:
                return await receive()
        except TimeoutError:
            if self._stopping:
                raise HTTPException(503, "The server is stopping; send it again shortly.") from None
            raise HTTPException(408, "The upload stalled; send it again.") from None
        finally:
            self._waits.remove(wait)


class Gate:
    """ASGI middleware. Behind it, `state.caller` is set and the audit log knows who acts."""

    def __init__(
        self, app: ASGIApp, settings: Settings, access: Access, arrivals: Arrivals, metrics: Metrics
    ) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._access, self._arrivals = access, arrivals
        self._queued = 0
        metrics.queued.set_function(lambda: self._queued)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"].endswith("http.response.start"):
                status, headers = message["status"], MutableHeaders(scope=message)
                headers["Cache-Control"] = "no-store"
                headers["X-Content-Type-Options"] = "nosniff"
                docs = route_path(scope) == "/docs"
                headers["Content-Security-Policy"] = _SWAGGER_POLICY if docs else _POLICY
            elif message["type"] == "websocket.accept":
                status = 101
            elif message["type"] == "websocket.close" and status != 101:
                status = 403
            await send(message)

        try:
            await self._admit(scope, receive, answer)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except (HTTPException, StorageError) as refusal:
            response = await refuse(HTTPConnection(scope), refusal)
            with suppress(OSError):  # A WebSocket's client may have left.
                await response(scope, receive, answer)
        finally:
            route = getattr(scope.get("route"), "name", None) or "none"
            self._metrics.requests.labels(route, status).inc()
            if status != 101:
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if is_public(scope):
            return await self._app(scope, receive, send)
        caller = scope.setdefault("state", {})["caller"] = await self._access.authorise(scope)
        if scope["type"] == "websocket":
            check_origin(scope, self._settings)
            socket = GuardedSocket(scope, receive, send, self._access, self._settings)
            receive, send = socket.receive, socket.send
        elif route_path(scope) == "/metrics":  # Wanted most when the queue is full.
            return await self._app(scope, receive, send)
        else:
            headers = Headers(scope=scope)
            upload = headers.get("content-type", "").lower().startswith("multipart/form-data")
            limit = self._settings.max_upload_bytes if upload else _MAX_JSON_BYTES
            _check_size(int(headers.get("content-length", 0)), limit)
            receive = self._arrivals.bounded(receive, limit)

        if self._queued >= self._settings.max_queue:
            raise HTTPException(429, "The server is busy; try again shortly.", {"Retry-After": "1"})
        self._queued += 1
        try:
            with acting_as(caller.actor):
                await self._app(scope, receive, send)
        finally:
            self._queued -= 1


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        advice = "Send fewer scans, or crop them to the head."
        if limit == _MAX_JSON_BYTES:
            advice = "Send scans as multipart/form-data."
        raise HTTPException(413, f"The request is over the limit of {limit / 1e6:g} MB. {advice}")
