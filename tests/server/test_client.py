import math
import subprocess
import sys
from dataclasses import replace
from datetime import date

import pytest

from nasion import Camera, MixtureError, NasionError, NoFaceError, Scan, read_scan
from nasion.client import AccessError, Client
from nasion.demo import CAMERA, PEOPLE
from nasion.gallery import ConflictError, NotEnrolledError, StorageError
from nasion.scans import read_depth


@pytest.fixture
def connect(client, site):
    return lambda token="full": Client(
        str(client.base_url), token, certificate=site[1] and site[1][0]
    )


def test_it_answers_as_the_gallery_does(connect, gallery, frames):
    ada, bo = frames[:2]
    lenses = [replace(CAMERA, distortion=(k1, 0, 0, 0), mirrored=True) for k1 in (0.02, 0.03)]
    probe = [read_scan(ada[1], lens) for lens in lenses]
    with connect() as remote:
        assert remote.enroll("a/b?", ada[0]).added == 1
        remote.rename("a/b?", "Ada")
        assert remote.enroll("Bo", Scan.from_points(read_scan(bo[0], CAMERA).points)).scans == 1
        assert remote.identify(probe) == gallery.identify(probe)
        assert remote.verify("Ada", probe[0]) == gallery.verify("Ada", probe[0])
        assert remote.identify([read_scan(bo[0], CAMERA), *probe, ada[1]]).left_out == [0]

        remote.enroll("Ada L", ada[1], force=True)
        assert remote.merge("Ada L", into="Ada").scans == 2
        assert remote.scans("Ada") == gallery.scans("Ada")
        remote.remove_scan("Ada", remote.scans("Ada")[0].id)
        person = remote.update("Ada", outside_id="E7", expires=date(2001, 1, 1))
        assert (person.scans, person.expired, person) == (1, True, gallery.person("Ada"))
        assert remote.update("Ada", expires=None).outside_id == "E7"
        assert remote.find_people("e7", limit=1) == gallery.find_people("e7", limit=1)
        remote.remove("Bo")
        assert remote.names() == ["Ada"]

        with connect(remote.create_token("door", "identify")) as door:
            found = door.identify(ada[1])
            assert (found.name, found.candidates) == ("Ada", [])
            assert math.isnan(door.verify("Ada", ada[1]).score)
            assert remote.tokens() == gallery.tokens()
            remote.revoke_token("door")
            with pytest.raises(AccessError):
                door.identify(ada[1])
        remote.keep_log(7)
        assert remote.log_days() == gallery.log_days() == 7


def test_a_frame_brings_the_camera_that_lies_beside_it(serve, site, gallery, frames, tmp_path):
    url, frame = str(serve(camera=Camera(fx=900, fy=900)).base_url), tmp_path / "frame.png"
    frame.write_bytes(frames[0][0].read_bytes())
    (tmp_path / "camera.json").write_bytes((PEOPLE / "camera.json").read_bytes())
    gallery.enroll("Ada", scan := read_scan(frame))
    with Client(url, "full", certificate=site[1] and site[1][0]) as remote:
        assert remote.identify(frame) == gallery.identify(scan)
        (tmp_path / "camera.json").write_text('{"fx": 900, "fy": 900}')
        assert remote.identify([frame, PEOPLE / "camera.json"]) == gallery.identify(scan)


def test_it_reads_a_log_of_several_pages(connect, gallery):
    for _ in range(1100):
        gallery.record(None)
    with connect() as remote:
        for order in (False, True):
            assert list(remote.log(newest_first=order)) == list(gallery.log(newest_first=order))


def test_it_raises_the_gallerys_errors(connect, client, frames):
    wall = Scan.from_depth(0 * read_depth(frames[0][0]) + 700, CAMERA)
    with connect() as remote:
        remote.enroll("Ada", frames[0][0])
        for kind, call in [
            (NoFaceError, lambda: remote.identify(wall)),
            (MixtureError, lambda: remote.identify([frames[0][0], frames[1][0]])),
            (ConflictError, lambda: remote.enroll("Ada", frames[1][0])),
            (NotEnrolledError, lambda: remote.remove("Bo")),
            (NasionError, lambda: remote.identify("missing.ply")),
            (NasionError, lambda: remote.identify(wall.points)),
            (NasionError, lambda: remote.person("..")),
            (AccessError, lambda: connect("two\nlines")),
            (NasionError, lambda: Client("http://127.0.0.1:port", "full")),
            (NasionError, lambda: Client("https://127.0.0.1", "full", certificate="missing.pem")),
        ]:
            with pytest.raises(NasionError) as raised:
                call()
            assert raised.type is kind
    if client.context:  # The system does not know the tests' authority.
        with Client(str(client.base_url), "full") as wary, pytest.raises(StorageError):
            wary.names()


def test_it_loads_neither_the_server_nor_a_model():
    heavy = "{'fastapi', 'numba', 'onnxruntime'}"
    code = f"import sys, nasion.client; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
