"""Tokens and limits."""

import http.client
import re
import time
from contextlib import closing

import pytest

from benchmarks.speed import service
from nasion import NasionError
from nasion.server import Settings


def test_no_data_route_answers_without_its_token(client):
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/health"]
    assert len(routes) == 10
    del client.headers["Authorization"]
    for method, path in routes:
        for header in (None, "Bearer", "Bearer ful", "Basic full", "Bearer fülle".encode()):
            headers = {"Authorization": header} if header else {}
            assert client.request(method, path, headers=headers).status_code == 401
        limited = client.request(method, path, headers={"Authorization": "Bearer kiosk"})
        assert limited.status_code == (422 if path in ("/identify", "/verify") else 403)


@pytest.mark.parametrize("tokens", [("",), ("two words",), ("same", "same"), ("full", "")])
def test_unusable_tokens_are_refused(tokens):
    with pytest.raises(NasionError, match="token"):
        Settings(*tokens)


def test_the_page_and_the_reference_load_only_from_this_server(client):
    del client.headers["Authorization"]
    for path in ("/", "/docs"):
        page = client.get(path)
        assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
        links = re.findall(r'(?:src|href)="([^"]+)"', page.text)
        assert len(links) >= 3
        for link in links:
            assert "//" not in link
            assert client.get(link).status_code == 200


def begin_upload(client, length):
    """Send an upload's headers and none of its body."""
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=60)
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": length}
    connection.request("POST", "/identify", headers=headers | {"Authorization": "Bearer full"})
    return closing(connection)


def test_a_large_upload_is_refused_whether_or_not_it_says_its_size(serve):
    client = serve(max_upload_mb=0.1)
    with begin_upload(client, 100_001) as connection:
        assert connection.getresponse().status == 413
    form = client.build_request("POST", "/identify", files={"scan": ("a.ply", bytes(200_000))})
    headers = {"Content-Type": form.headers["Content-Type"]}
    chunked = client.post("/identify", content=iter([form.read()]), headers=headers)
    assert (chunked.status_code, "0.1 MB" in chunked.json()["detail"]) == (413, True)


def wait_for_queue(client, length):
    for _ in range(500):
        if f"nasion_queued {length}.0" in client.get("/metrics").text:
            return
        time.sleep(0.01)
    pytest.fail(f"The queue never held {length}.")


def test_a_full_queue_answers_429_and_then_recovers(serve):
    client = serve(max_queue=2)
    with begin_upload(client, 1000), begin_upload(client, 1000):
        wait_for_queue(client, 2)
        busy = client.post("/identify")
        assert (busy.status_code, busy.headers["Retry-After"]) == (429, "1")
        assert client.get("/health").status_code == 200
    wait_for_queue(client, 0)
    assert client.get("/people").status_code == 200


def test_a_stalled_upload_gives_up_its_place(serve):
    with begin_upload(serve(stall_s=0.05), 1000) as connection:
        assert connection.getresponse().status == 408


def test_the_command_serves_32_clients_at_once(tmp_path, frames):
    with service.serving(tmp_path) as server:
        assert service.send(server, frames[0], requests=64, clients=32) == {200: 64}
        listening = [c.laddr.ip for c in server.process.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
