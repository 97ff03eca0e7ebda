"""The gate holds for WebSockets, shown mostly on routes of the tests' own."""

import pytest
from fastapi import WebSocket
from serving import open_socket
from websockets.exceptions import ConnectionClosed, InvalidStatus

from nasion.server import access, sockets


@pytest.fixture
def serve(serve, monkeypatch):
    monkeypatch.setitem(access.LEAST_ROLE, ("WEBSOCKET", "/listed"), "identify")
    monkeypatch.setattr(sockets, "RECHECK_S", 0)

    async def who(socket: WebSocket, caller: access.CurrentCaller):
        await socket.accept()
        async for _ in socket.iter_text():
            await socket.send_text(caller.actor)

    def extend(app):
        for path in ("/listed", "/unlisted", "/health"):
            app.add_api_websocket_route(path, who)

    return lambda **choices: serve(extend=extend, **choices)


def status(client, token, path="/listed", **options):
    try:
        with open_socket(client, token, path, **options):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def test_each_role_reaches_only_its_own_sockets(client, gallery):
    desk = gallery.create_token("desk", "enrol")
    paths = ("/listed", "/unlisted", "/health", "/identify", "/watch", "/live")
    table = {
        token: [status(client, token, path) for path in paths] for token in ("x", "kiosk", desk)
    }
    assert table == {
        "x": [401] * 6,
        "kiosk": [101, 403, 403, 403, 101, 403],
        desk: [101, 403, 403, 403, 101, 101],
    }
    assert {status(client, "full", path) for path in ("/unlisted", "/watch", "/live")} == {101}
    assert status(client, "", "/listed?token=full") == 401


def test_a_socket_opens_only_from_this_site_or_an_allowed_one(serve):
    client = serve(origins=["https://staff.example"])
    origins = [str(client.base_url), "https://staff.example", "https://other.example", "null"]
    assert [status(client, "full", origin=origin) for origin in origins] == [101, 101, 403, 403]


def test_revoking_a_token_closes_its_socket(client, gallery):
    with open_socket(client, gallery.create_token("door", "identify"), "/listed") as socket:
        socket.send("Who am I?")
        assert (socket.subprotocol, socket.recv(30)) == ("nasion", "token:door")
        gallery.revoke_token("door")
        socket.send("And now?")
        with pytest.raises(ConnectionClosed, match="revoked"):
            socket.recv(30)


def test_a_socket_has_the_limits_of_a_request(serve):
    client = serve(max_queue=1, max_upload_mb=0.001)
    with open_socket(client, "full", "/listed") as socket:
        assert status(client, "full") == 429
        socket.send("x" * 1001)
        with pytest.raises(ConnectionClosed, match="1009"):
            socket.recv(30)
    silent = open_socket(serve(stall_s=0.05), "full", "/listed")
    with silent as socket, pytest.raises(ConnectionClosed, match="too long"):
        socket.recv(30)
