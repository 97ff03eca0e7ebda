"""The WebSockets /watch and /live, and `nasion watch --server`."""

import base64
import io
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
from commands import run
from PIL import Image
from serving import only_sqlite, open_socket, wait_until
from websockets.exceptions import ConnectionClosed

from nasion import NasionError, Scan, Tracker
from nasion.live.remote import RemoteTracker
from nasion.live.wire import pack, unpack
from nasion.server import sockets

FORMAT = {"width": 640, "height": 480, "camera": {"fx": 400, "fy": 400}}


@pytest.fixture
def remote(client, site):
    return lambda token: RemoteTracker(
        str(client.base_url), token, certificate=site[1] and site[1][0]
    )


def ask(socket, **wish):
    socket.send(json.dumps(wish))
    return json.loads(socket.recv(60))


def test_a_frame_survives_the_wire(turns):
    camera = replace(turns[0][0].camera, mirrored=True, distortion=(0.1, 0, 0, 0))
    scan = Scan.from_depth(turns[0][0].values + np.float32(0.33), camera)
    stated, message = pack(scan, 1.5)
    again, time_s = unpack(message, stated, None)
    np.testing.assert_allclose(again.points, scan.points, atol=0.06)
    assert time_s == 1.5


def test_the_server_gives_a_local_trackers_events_and_logs_its_token(remote, gallery, turns):
    gallery.enroll("Ada", turns[0][::4])
    gallery.update("Ada", outside_id="E17")
    frames = [*turns[0][:6], None, *turns[2][:6]]

    def events(tracker):
        each = [e for k, scan in enumerate(frames) for e in tracker.update(scan, k / 10)]
        return each + tracker.finish()

    with remote(gallery.create_token("door", "identify")) as door, remote("full") as full:
        given = events(door)
        entries = [(entry.actor, entry.action) for entry in gallery.log()][-2:]
        assert events(full) == (local := events(Tracker(gallery)))
    assert entries == [("token:door", "identified"), ("token:door", "unknown")]
    assert local[1].outside_id == "E17" and given == [replace(e, outside_id=None) for e in local]


def test_the_command_sends_a_video(client, gallery, site, turns, tmp_path, monkeypatch):
    gallery.enroll("Ada", turns[0][::4])
    np.save(video := tmp_path / "ada.npy", [scan.values for scan in turns[0][:4]])
    (tmp_path / "camera.json").write_text(json.dumps(FORMAT["camera"]))
    words = ["watch", video, "--server", client.base_url]
    words += ["--certificate", site[1][0]] if site[1] else []
    for token, more, status, said in [
        ("kiosk", [], 0, "track 1  left Ada"),
        ("wrong", [], 2, "token is wrong"),
        ("", [], 2, "NASION_TOKEN"),
        ("kiosk", ["--false-match-rate", 1e-6], 2, "server sets"),
    ]:
        monkeypatch.setenv("NASION_TOKEN", token)
        done = run(*words, *more)
        assert done.status == status and said in done.out + done.err


@only_sqlite
def test_a_revoked_camera_is_cut_off_and_its_visits_end(remote, gallery, turns, monkeypatch):
    monkeypatch.setattr(sockets, "RECHECK_S", 0)
    with remote(gallery.create_token("door", "identify")) as door:
        assert [event.kind for event in door.update(turns[0][0], 0)] == ["arrived"]
        gallery.revoke_token("door")
        with pytest.raises(NasionError, match="revoked"):
            door.update(turns[0][1], 0.1)
        assert [event.kind for event in door.finish()] == ["left"]
    wait_until(lambda: list(gallery.log())[-1].action == "unknown")


@only_sqlite
@pytest.mark.parametrize(
    ("stated", "frame", "cause"),
    [
        (None, bytes(100), "Describe the frames"),
        (FORMAT, bytes(100), "100 bytes"),
        (FORMAT | {"width": -1, "height": -46}, bytes(100), "100 bytes"),
        (FORMAT, struct.pack("<d", np.nan), "time is nan"),
        (FORMAT | {"camera": {"fx": 1, "fy": 1}}, None, "focal length"),
        (FORMAT | {"size": 3}, None, "unknown field"),
        ({"width": 2, "height": 2, "camera": "camera.json"}, bytes(16), "presets"),
        ("x" * 5000, None, "4096"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_messages_get_their_cause(client, stated, frame, cause):
    with open_socket(client, "kiosk", "/watch") as socket:
        for message in filter(None, [stated and json.dumps(stated), frame]):
            socket.send(message)
        assert cause in json.loads(socket.recv(60))["detail"]
        with pytest.raises(ConnectionClosed, match="1007"):
            socket.recv(60)


def test_a_viewer_sees_a_camera_and_enrols_from_it(client, remote, gallery, turns):
    with open_socket(client, gallery.create_token("desk", "enrol"), "/live") as viewer:
        assert ask(viewer)["cameras"] == []
        with remote(gallery.create_token("door", "identify")) as door:
            for number, scan in enumerate(turns[0]):
                door.update(scan, number / 10)
                seen = ask(viewer, camera=1, enrol="Ada")
    assert seen["cameras"] == [{"camera": 1, "actor": "token:door"}]
    assert Image.open(io.BytesIO(base64.b64decode(seen["picture"]["jpeg"]))).size == (640, 480)
    assert (seen["outcome"]["added"], len(seen["tracks"])) == (9, 1)
    assert [e.actor for e in gallery.log() if e.action == "enrolled"] == ["token:desk"]


@only_sqlite
@pytest.mark.parametrize("reason", ["mixture", "no_camera", "cancelled"])
def test_an_enrolment_that_goes_wrong_stores_nothing(client, remote, gallery, turns, reason):
    frames = turns[1][:5] + turns[0] if reason == "mixture" else turns[0][:9]
    with open_socket(client, "full", "/live") as viewer:
        with remote("kiosk") as door:
            for number, scan in enumerate(frames):
                door.update(scan, number / 10)
                ask(viewer, camera=1, enrol="Ada")
            if reason == "cancelled":
                ask(viewer, camera=1)
                door.update(turns[0][0], 3)
                assert ask(viewer, camera=1, enrol="Ada")["guidance"]["progress"] < 0.4
        if reason != "cancelled":
            wait_until(lambda: not ask(viewer, camera=1, enrol="Ada")["cameras"])
            assert ask(viewer, camera=1, enrol="Ada")["outcome"]["reason"] == reason
    assert not gallery.names()
