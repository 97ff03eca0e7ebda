"""A real server on loopback, in a thread, and requests to it."""

import io
import socket
import ssl
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from websockets.sync.client import connect

from nasion.demo import CAMERA
from nasion.server import Settings, create_app
from nasion.server.running import Server

KIOSK = {"Authorization": "Bearer kiosk"}

only_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)


@contextmanager
def serving(gallery, tls=None, extend=lambda app: None, **choices):
    """A client with the full token. Its `context` is for TLS, and its `server` is the server."""
    app = create_app(gallery, Settings("full", "kiosk", **{"camera": CAMERA} | choices))
    extend(app)
    server = Server(app, *(tls[1:] if tls else ()))
    context = ssl.create_default_context(cafile=tls[0]) if tls else None
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        headers = {"Authorization": "Bearer full"}
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            with httpx.Client(
                base_url=url, headers=headers, timeout=120, trust_env=False, verify=context or False
            ) as client:
                client.context, client.server = context, server
                yield client
        finally:
            server.should_exit = True
            thread.join()


def post(client, route, *paths, other=(), headers=None, **fields):
    files = [("scan", (path.name, path.read_bytes())) for path in paths]
    files += [("other", (path.name, path.read_bytes())) for path in other]
    return client.post(route, files=files, data=fields, headers=headers)


def open_socket(client, token, path, **options):
    """As a browser would, with the token among the subprotocols."""
    offers = ["nasion", f"bearer.{urlsafe_b64encode(token.encode()).decode().rstrip('=')}"]
    url = str(client.base_url).replace("http", "ws") + path
    return connect(url, subprotocols=offers, ssl=client.context, proxy=None, **options)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never came about.")
