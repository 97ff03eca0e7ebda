"""Who is calling, and which routes their role reaches."""

import asyncio
import threading
from base64 import urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import compile_path
from starlette.types import Scope

from nasion.gallery import ROLES, Gallery
from nasion.server.settings import Settings

PUBLIC_PATHS = ("/", "/health", "/docs", "/openapi.json")
PUBLIC_FOLDERS = ("/page/", "/docs-assets/")

# Whatever is not listed needs the administer role, so a new route starts out closed.
# A WebSocket is listed with the method WEBSOCKET.
LEAST_ROLE = {
    ("POST", "/identify"): "identify",
    ("POST", "/verify"): "identify",
    ("GET", "/about"): "identify",
    ("WEBSOCKET", "/watch"): "identify",
    ("WEBSOCKET", "/live"): "enrol",
    ("POST", "/enroll"): "enrol",
    ("POST", "/compare"): "enrol",
    ("POST", "/inspect"): "enrol",
    ("GET", "/people"): "enrol",
    ("GET", "/people/{name:path}"): "enrol",
    ("PATCH", "/people/{name:path}"): "enrol",
    ("GET", "/scans"): "enrol",
    ("GET", "/scans/{scan_id}"): "enrol",
}

# A browser cannot set a WebSocket's headers, and URLs end up in logs. So it offers two
# subprotocols: this one, which the server takes, and "bearer." with its token in base64url.
SUBPROTOCOL = "nasion"


@dataclass(frozen=True)
class Caller:
    """The holder of a token, for one request.

    Attributes:
        actor: What the audit log calls them.
        left: Set once they have stopped waiting for the answer.
    """

    actor: str
    role: str
    left: threading.Event = field(default_factory=threading.Event, compare=False)

    def has(self, role: str) -> bool:
        """Whether their role is that one or a higher."""
        return ROLES.index(self.role) <= ROLES.index(role)

    def require(self, role: str, what: str = "This") -> None:
        if not self.has(role):
            raise HTTPException(403, f"{what} needs a token with the {role} role.")

    def stop_if_left(self) -> None:
        if self.left.is_set():
            raise ClientDisconnect


async def _caller(connection: HTTPConnection) -> Caller:
    return connection.state.caller


CurrentCaller = Annotated[Caller, Depends(_caller)]


def route_path(scope: Scope) -> str:
    """The path within the service, which another application may have mounted."""
    return scope["path"].removeprefix(scope.get("root_path", "")) or "/"


def is_public(scope: Scope) -> bool:
    path = route_path(scope)
    return scope["type"] == "http" and (path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDERS))


class Access:
    def __init__(self, gallery: Gallery, settings: Settings) -> None:
        self._gallery = gallery
        self._fixed = [
            (settings.token, "env:NASION_TOKEN", "administer"),
            (settings.identify_token, "env:NASION_IDENTIFY_TOKEN", "identify"),
        ]
        self._routes = [
            (method, compile_path(path)[0], role) for (method, path), role in LEAST_ROLE.items()
        ]

    async def authorise(self, scope: Scope) -> Caller:
        """The caller, if their token is valid just now and its role reaches this route."""
        caller = await self._holder(_secret(scope))
        if caller is None:
            advice = "Send a valid token, as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        method, path = scope.get("method", "WEBSOCKET"), route_path(scope)
        roles = (role for own, form, role in self._routes if own == method and form.match(path))
        caller.require(next(roles, "administer"))
        return caller

    async def _holder(self, secret: str) -> Caller | None:
        if not secret:
            return None
        for fixed, actor, role in self._fixed:
            if fixed and compare_digest(secret.encode(), fixed.encode()):
                return Caller(actor, role)
        token = await asyncio.to_thread(self._gallery.check_token, secret)
        return Caller(f"token:{token.name}", token.role) if token else None


def _secret(scope: Scope) -> str:
    for offer in scope.get("subprotocols", ()):
        if offer.startswith("bearer."):
            with suppress(ValueError):
                return urlsafe_b64decode(offer.removeprefix("bearer.") + "==").decode()
    scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
