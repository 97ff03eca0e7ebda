"""The service on a socket, with or without TLS."""

import asyncio
import socket
import ssl
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from nasion.errors import NasionError

_GRACE_S = 30  # For the requests that have arrived whole when the server is told to stop.
_LAST_ANSWER_S = 1  # For the last answers to leave.


class Server(uvicorn.Server):
    """Serves what `create_app` made: `Server(app).run([listener])`.

    Args:
        certificate: A PEM chain, for TLS.
        key: Its private key, unless that is in the same file.
    """

    def __init__(
        self, app: FastAPI, certificate: Path | None = None, key: Path | None = None
    ) -> None:
        self._arrivals = app.state.arrivals
        config = uvicorn.Config(
            app,
            access_log=False,  # URLs hold people's names.
            log_level="warning",
            ws_max_size=app.state.settings.max_upload_bytes,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=_GRACE_S,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._arrivals.stop()
        hanging_up = asyncio.create_task(self._hang_up())
        await super().shutdown(sockets)
        hanging_up.cancel()

    async def _hang_up(self) -> None:
        """Closing TLS waits for the client's goodbye, which an idle client never sends."""
        while self.server_state.tasks:
            await asyncio.sleep(0.1)
        await asyncio.sleep(_LAST_ANSWER_S)
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def check_certificate(certificate: Path | None, key: Path | None) -> None:
    """Refuse now what would otherwise stop the server with a traceback."""
    if key and not certificate:
        raise NasionError("A TLS key needs its certificate; give both.")
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise NasionError(
                f"Cannot use the TLS certificate {certificate} with the key in {key or 'that file'}"
                f" ({error.strerror}). Give readable PEM files that belong together, the key"
                " without a password."
            ) from None
