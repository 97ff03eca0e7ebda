"""Tokens and limits."""

import http.client
import re
import select
import threading
from contextlib import closing

import pytest
from serving import KIOSK, only_sqlite, post, wait_until

from nasion import NasionError
from nasion.server import Settings

IDENTIFY = {"POST /identify", "POST /verify", "GET /about"}
ENROL = IDENTIFY | {"POST /enroll", "POST /compare", "POST /inspect", "GET /people", "GET /scans"}
ENROL |= {"GET /people/{name}", "PATCH /people/{name}", "GET /scans/{scan_id}"}
ADMINISTER = ENROL | {"DELETE /people/{name}", "DELETE /scans/{scan_id}", "POST /merge"}
ADMINISTER |= {"GET /tokens", "POST /tokens", "DELETE /tokens/{name}", "GET /metrics"}
ADMINISTER |= {"GET /log", "GET /log.csv", "GET /log/retention", "PUT /log/retention"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_each_role_reaches_only_its_own_routes(client, gallery):
    paths = client.get("/openapi.json").json()["paths"]
    routes = {(method.upper(), path) for path in paths for method in paths[path]}
    del client.headers["Authorization"]

    def reached(headers, refusal):
        statuses = {route: client.request(*route, headers=headers).status_code for route in routes}
        assert all(status < 500 for status in statuses.values())
        return {" ".join(route) for route in routes if statuses[route] != refusal} - {"GET /health"}

    for role, own in {"identify": IDENTIFY, "enrol": ENROL, "administer": ADMINISTER}.items():
        headers = bearer(gallery.create_token(role, role))
        assert reached(headers, 403) == own
        gallery.revoke_token(role)
        assert reached(headers, 401) == set()
    assert (reached(KIOSK, 403), reached(bearer("full"), 403)) == (IDENTIFY, ADMINISTER)
    for header in ("", "Bearer", "Bearer ful", "Basic full", "Bearer fülle".encode()):
        assert reached({"Authorization": header} if header else {}, 401) == set()


def test_the_enrol_role_cannot_erase_or_override(client, gallery, frames):
    desk = bearer(gallery.create_token("desk", "enrol"))
    assert post(client, "/enroll", frames[0][0], name="Ada", headers=desk).status_code == 200
    for switch in ("replace", "force"):
        answer = post(client, "/enroll", frames[1][0], name="Ada", headers=desk, **{switch: True})
        assert answer.status_code == 403
    assert client.patch("/people/Ada", json={"force": True}, headers=desk).status_code == 403


def test_only_allowed_origins_pass_a_browsers_check(serve):
    client = serve(origins=["https://Staff.example:443/"])
    for origin, allowed in [("https://staff.example", True), ("https://other.example", False)]:
        asking = {"Access-Control-Request-Method": "POST", "Authorization": "", "Origin": origin}
        assert client.options("/identify", headers=asking).is_success == allowed
        answer = client.get("/people", headers={"Origin": origin})
        assert ("Access-Control-Allow-Origin" in answer.headers) == allowed
    with pytest.raises(NasionError, match="origin"):
        Settings(origins=["*"])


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


def connect(client):
    address = "127.0.0.1", client.base_url.port
    if client.context:
        return http.client.HTTPSConnection(*address, timeout=60, context=client.context)
    return http.client.HTTPConnection(*address, timeout=60)


def begin_upload(client, length):
    """Send an upload's headers and none of its body."""
    connection = connect(client)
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
    wait_until(lambda: f"nasion_queued {length}.0" in client.get("/metrics").text)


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


@only_sqlite
def test_a_trickling_upload_gives_up_its_place(serve):
    with begin_upload(serve(stall_s=0.3), 100_000) as connection:
        connection.send(b"--x\r\nContent-Disposition: form-data; name=scan\r\n\r\n")
        for _ in range(1000):
            if select.select([connection.sock], [], [], 0.02)[0]:
                break
            connection.send(b"0")
        else:
            pytest.fail("It was still being read.")
        assert connection.getresponse().status == 408


@only_sqlite
def test_a_request_whose_client_has_left_stores_nothing(serve, gallery, frames, monkeypatch):
    """The first is left while it runs, and the second while it waits for the only worker."""
    client, go, begun, sample = serve(workers=1), threading.Event(), [], gallery.sample

    def held(scan):
        begun.append(scan)
        go.wait(60)
        return sample(scan)

    monkeypatch.setattr(gallery, "sample", held)
    files = [("scan", (path.name, path.read_bytes())) for path in frames[0][:2]]
    form = client.build_request("POST", "/enroll", files=files, data={"name": "Ada"})
    with closing(connect(client)) as running, closing(connect(client)) as waiting:
        running.request("POST", "/enroll", form.read(), form.headers)
        wait_until(lambda: begun)
        waiting.request("POST", "/enroll", form.read(), form.headers)
        wait_for_queue(client, 2)
        assert client.get("/people").status_code == 200  # A list does not wait for scans.
        running.close()
    wait_for_queue(client, 1)
    go.set()
    wait_for_queue(client, 0)
    assert (len(begun), gallery.names()) == (1, [])
