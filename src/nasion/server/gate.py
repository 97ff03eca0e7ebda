"""What every request passes before its body is read: the token, the size and the queue."""

import asyncio
import time
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nasion.server.metrics import Metrics
from nasion.server.settings import Settings

# Whatever is not listed here needs the full token, so a new route starts out closed.
PUBLIC_PATHS = ("/", "/health", "/docs", "/openapi.json")
PUBLIC_FOLDERS = ("/page/", "/docs-assets/")
IDENTIFY_PATHS = ("/identify", "/verify")

_MAX_JSON_BYTES = 16_000
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'"
_SWAGGER_POLICY = _POLICY.replace("'self'", "'self' 'unsafe-inline'", 1)


class Gate:
    """ASGI middleware. It sets `request.state.full_access` for the routes behind it."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._queued = 0
        metrics.queued.set_function(lambda: self._queued)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                headers["Cache-Control"] = "no-store"
                headers["X-Content-Type-Options"] = "nosniff"
                docs = scope["path"] == "/docs"
                headers["Content-Security-Policy"] = _SWAGGER_POLICY if docs else _POLICY
            await send(message)

        try:
            await self._admit(scope, receive, answer)
        except HTTPException as refusal:
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, answer)
        finally:
            route = getattr(scope.get("route"), "name", None) or "none"
            self._metrics.requests.labels(route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = scope["path"], Headers(scope=scope)
        if path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDERS):
            return await self._app(scope, receive, send)
        scope.setdefault("state", {})["full_access"] = self._authorise(path, headers)
        if path == "/metrics":  # Wanted most when the queue is full.
            return await self._app(scope, receive, send)

        upload = headers.get("content-type", "").lower().startswith("multipart/form-data")
        limit = int(self._settings.max_upload_mb * 1e6) if upload else _MAX_JSON_BYTES
        _check_size(int(headers.get("content-length", 0)), limit)
        if self._queued >= self._settings.max_queue:
            raise HTTPException(429, "The server is busy; try again shortly.", {"Retry-After": "1"})
        self._queued += 1
        try:
            await self._app(scope, self._bounded(receive, limit), send)
        finally:
            self._queued -= 1

    def _authorise(self, path: str, headers: Headers) -> bool:
        """Whether the request has the full token."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip().encode() if scheme.lower() == "bearer" else b""
        if compare_digest(given, self._settings.token.encode()):
            return True
        limited = self._settings.identify_token
        if not (limited and compare_digest(given, limited.encode())):
            mend = "Send the server's token, as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, mend, {"WWW-Authenticate": "Bearer"})
        if path not in IDENTIFY_PATHS:
            raise HTTPException(403, "This token may only identify and verify; use the full one.")
        return False

    def _bounded(self, receive: Receive, limit: int) -> Receive:
        """Stop a body that outgrows the limit, or that stalls and so holds a place in the queue."""
        received = 0

        async def bounded() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(self._settings.stall_s):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload stalled; send it again.") from None
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        return bounded


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(
            413,
            f"The request is over the limit of {limit / 1e6:g} MB. Send scans as"
            " multipart/form-data, cropped to the head if they are large.",
        )
