"""`nasion serve`, and what deploy/ gives it."""

import http.client
import os
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from commands import run
from serving import post, wait_until

from benchmarks.speed import service
from nasion import Gallery
from nasion.demo import PEOPLE

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_it_serves_32_clients_at_once(tmp_path, frames):
    with service.serving(tmp_path) as server:
        assert service.send(server, frames[0], requests=64, clients=32) == {200: 64}
        listening = [c.laddr.ip for c in server.process.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]


def test_the_units_command_serves_tls_and_stops_cleanly_despite_a_trickle(tmp_path, tls, frames):
    for file in (*tls, PEOPLE / "camera.json"):
        shutil.copy(file, tmp_path)
    settings = re.sub(r"(?m)^# (\w+ =)", r"\1", (DEPLOY / "nasion.toml").read_text())
    settings = settings.replace("/var/lib/nasion/", "").replace("kinect-v2", "camera.json")
    (tmp_path / "nasion.toml").write_text(settings.replace("0.0.0.0", "127.0.0.1"))
    start = re.search(r"ExecStart=\S+ (.*)", (DEPLOY / "nasion.service").read_text())[1]
    words = start.replace("/etc/nasion", str(tmp_path)).split()
    command = [sys.executable, "-m", "nasion", *words, "--port", "0"]
    environment = {key: value for key, value in os.environ.items() if "NASION" not in key}
    context = ssl.create_default_context(cafile=tls[0])
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = "".join(server.stdout.readline() for _ in range(3))
            url, port, token = re.search(r"(https://127.0.0.1:(\d+))/#token=(.*)", said).groups()
            headers = {"Authorization": f"Bearer {token}"}
            options = {"verify": context, "trust_env": False, "timeout": 120}
            trickle = http.client.HTTPSConnection("127.0.0.1", port, timeout=20, context=context)
            with httpx.Client(base_url=url, headers=headers, **options) as client, closing(trickle):
                form = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": 9999}
                trickle.request("POST", "/identify", headers=headers | form)
                wait_until(lambda: "nasion_queued 1.0" in client.get("/metrics").text)
                assert post(client, "/identify", frames[0][0]).json()["match"] is False
                server.terminate()
                assert trickle.getresponse().status == 503
                assert server.wait(20) == 0  # Though neither client hangs up.
        finally:
            server.kill()
    with Gallery(tmp_path / "people.db") as gallery:
        assert [entry.action for entry in gallery.log()] == ["unknown"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "no setting 'prot'"),
        ('port = "one"', "not valid"),
        ("port =", "Cannot read"),
        ('tls_key = "key.pem"', "needs its certificate"),
        ('tls_certificate = "nasion.toml"', "Cannot use the TLS certificate"),
        ('allow_origin = ["example.org"]', "not an origin"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_made(tmp_path, text, cause):
    (file := tmp_path / "nasion.toml").write_text(f'gallery = "people.db"\n{text}')
    done = run("serve", "--settings", file)
    assert (done.status, cause in done.err) == (2, True)
    assert list(tmp_path.iterdir()) == [file]
