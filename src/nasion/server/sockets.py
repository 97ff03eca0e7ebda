"""The gate's hold on a WebSocket, which outlives the check of its token."""

import asyncio
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope, Send

from nasion.gallery import StorageError
from nasion.server.access import SUBPROTOCOL, Access
from nasion.server.settings import Settings

RECHECK_S = 1.0

_POLICY_VIOLATION, _TOO_BIG, _TRY_LATER = 1008, 1009, 1013


def check_origin(scope: Scope, settings: Settings) -> None:
    """Browsers do not apply CORS to a WebSocket, so the server has to."""
    headers = Headers(scope=scope)
    origin = headers.get("origin")
    if origin and origin not in settings.origins and urlsplit(origin).netloc != headers.get("host"):
        raise HTTPException(403, "Pages of that origin may not use this server.")


class GuardedSocket:
    """Closes a socket whose token is revoked, that falls silent, or that sends too much.

    To the route it then looks as if the client had left.
    """

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, access: Access, settings: Settings
    ) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._access, self._settings = access, settings
        self._checked_at = time.monotonic()
        self._ending: Message | None = None

    async def receive(self) -> Message:
        if self._ending:
            return self._ending
        try:
            async with asyncio.timeout(self._settings.stall_s):
                message = await self._receive()
        except TimeoutError:
            return await self._close(_POLICY_VIOLATION, "Nothing was sent for too long.")
        if message["type"] == "websocket.receive":
            size = len(message.get("bytes") or message.get("text") or "")
            if size > self._settings.max_upload_bytes:
                return await self._close(_TOO_BIG, "The message is too large.")
            await self._recheck()
        return self._ending or message

    async def send(self, message: Message) -> None:
        if message["type"] == "websocket.accept" and SUBPROTOCOL in self._scope["subprotocols"]:
            message = {**message, "subprotocol": SUBPROTOCOL}
        elif message["type"] == "websocket.send":
            await self._recheck()
            if self._ending:
                raise ConnectionAbortedError  # ASGI's way to say that the socket is closed.
        if not self._ending:
            await self._send(message)

    async def _recheck(self) -> None:
        if time.monotonic() - self._checked_at < RECHECK_S:
            return
        try:
            await self._access.authorise(self._scope)
        except HTTPException:
            await self._close(_POLICY_VIOLATION, "The token was revoked.")
        except StorageError:
            await self._close(_TRY_LATER, "The gallery cannot be used just now.")
        self._checked_at = time.monotonic()

    async def _close(self, code: int, reason: str) -> Message:
        if not self._ending:
            self._ending = {"type": "websocket.disconnect", "code": code, "reason": reason}
            await self._send({**self._ending, "type": "websocket.close"})
        return self._ending
