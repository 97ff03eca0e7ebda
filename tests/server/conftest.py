import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from nasion import Gallery, Recognizer
from nasion.demo import CAMERA, demo_scans
from nasion.server import Settings, create_app


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer()


@pytest.fixture(scope="session")
def frames():
    """Each generated person's depth frames."""
    return list(demo_scans().values())


@pytest.fixture
def gallery(tmp_path, recognizer):
    with Gallery(tmp_path / "people.db", recognizer) as gallery:
        yield gallery


@pytest.fixture
def serve(gallery):
    """Starts a real server on loopback, and gives a client that has the full token."""
    with ExitStack() as stack:

        def start(**choices):
            settings = Settings("full", "kiosk", **{"camera": CAMERA} | choices)
            server = uvicorn.Server(uvicorn.Config(create_app(gallery, settings), log_config=None))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            client = httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
                headers={"Authorization": "Bearer full"},
                timeout=120,
                trust_env=False,
            )
            return stack.enter_context(client)

        yield start


@pytest.fixture
def client(serve):
    return serve()
