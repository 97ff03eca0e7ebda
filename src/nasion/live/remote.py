"""A tracker that runs in `nasion serve`."""

import ssl
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import msgspec

from nasion.errors import NasionError
from nasion.live.events import Event, Track
from nasion.live.wire import FINISH, Answer, Format, pack
from nasion.scans import Scan

try:
    from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
    from websockets.sync.client import connect
except ImportError:
    raise NasionError('Sending frames needs: pip install "nasion[client]"', "needs_extra") from None

_TIMEOUT_S = 120
_REFUSALS = {401: "the token is wrong", 403: "it is no Nasion service", 429: "it is busy"}


class RemoteTracker:
    """`Tracker`'s `update`, `finish` and `tracks`, over a WebSocket.

    Args:
        url: The service's, which begins with http:// or https://.
        certificate: A PEM file to trust, for a server that the system's authorities do not know.
    """

    def __init__(self, url: str, token: str, *, certificate: str | Path | None = None) -> None:
        self.tracks: list[Track] = []
        self._url, self._closing = url, ExitStack()
        self._format: Format | None = None
        self._open: dict[int, Event] = {}
        self._time_s = 0.0
        if not url.startswith(("http://", "https://")):
            raise NasionError(f"{url!r} is no server's URL; begin it with http:// or https://.")
        if not (token.strip().isascii() and token.strip().isprintable()):
            raise NasionError("The token has letters that no token has; copy it again.", "access")
        try:
            secure = urlsplit(url).scheme == "https"
            socket = connect(
                f"ws{url.removeprefix('http').rstrip('/')}/watch",
                ssl=ssl.create_default_context(cafile=certificate) if secure else None,
                additional_headers={"Authorization": f"Bearer {token.strip()}"},
                compression=None,
                proxy=None,  # Faces do not go by way of a proxy that the caller never named.
            )
            self._socket = self._closing.enter_context(socket)
        except InvalidStatus as error:
            status = error.response.status_code
            cause = _REFUSALS.get(status, f"it answered {status}")
            reason = "access" if status == 401 else "unreachable"
            raise NasionError(f"{url} takes no frames: {cause}.", reason) from None
        except (OSError, ValueError, WebSocketException) as error:
            raise NasionError(f"Cannot reach {url} ({error}).", "unreachable") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.close()

    def update(self, scan: Scan | None, time_s: float) -> list[Event]:
        """Send a depth frame, and wait for its events."""
        stated, frame = pack(scan, time_s)
        described = [] if stated in (None, self._format) else [msgspec.json.encode(stated).decode()]
        self._format, self._time_s = stated or self._format, time_s
        return self._exchange(*described, frame)

    def finish(self) -> list[Event]:
        """End every visit, even if the server has gone."""
        with suppress(NasionError):
            return self._exchange(FINISH)
        last, self._open, self.tracks = self._open.values(), {}, []
        return [Event("left", e.track, e.name, self._time_s, e.outside_id) for e in last]

    def _exchange(self, *messages: str | bytes) -> list[Event]:
        try:
            with suppress(ConnectionClosed):  # The reason may be waiting to be read.
                for message in messages:
                    self._socket.send(message)
            reply = msgspec.json.decode(self._socket.recv(_TIMEOUT_S))
        except (OSError, WebSocketException) as error:
            self._closing.close()
            raise NasionError(f"Lost {self._url} ({error}).", "unreachable") from None
        if "detail" in reply:
            raise NasionError(reply["detail"], reply.get("reason"))
        answer = msgspec.convert(reply, Answer)
        self.tracks = answer.tracks
        self._open |= {event.track: event for event in answer.events}
        self._open = {track: e for track, e in self._open.items() if e.kind != "left"}
        return answer.events
