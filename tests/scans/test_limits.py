"""Lying, oversized and corrupt files end in a NasionError, and in little memory."""

import contextlib
import gzip
import json
import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scans import samples
from scans.samples import FILES
from scans.test_cameras import FORMS

from nasion import NasionError
from nasion.scans import Camera, Scan, limits, read_scan, read_scans

CAMERA = Camera(400, 400, width=48, height=40)
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@contextlib.contextmanager
def little_memory(megabytes=8):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def png_of(side):
    header = b"IHDR" + struct.pack(">II", side, side) + FILES["a.png"][24:29]
    return (
        FILES["a.png"][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES["a.png"][33:]
    )


def gltf_with(count, nodes=1):
    tree = json.loads(FILES["a.gltf"])
    tree["accessors"][tree["meshes"][0]["primitives"][0]["attributes"]["POSITION"]]["count"] = count
    return json.dumps(tree | {"nodes": [{"mesh": 0}] * nodes})


def lies(side):
    """Small files whose headers claim side**2 points."""
    count = side * side
    return {
        "text.ply": FILES["text.ply"].replace(b"vertex 30", b"vertex %d" % count),
        "big.ply": FILES["big.ply"].replace(b"vertex 30", b"vertex %d" % count),
        "a.off": FILES["a.off"].replace(b"\n30 ", b"\n%d " % count),
        "a.abs": b"%d rows\n%d columns\npixels (flag X Y Z):\n1 1 1\n" % (side, side),
        "a.bnt": struct.pack("<HHdHI", side, side, 0, 0, 5 * count),
        "a.gltf": gltf_with(count),
        **{
            name: FILES[name].replace(b"POINTS 30", b"POINTS %d" % count)
            for name in ("text.pcd", "binary.pcd", "packed.pcd")
        },
    }


@pytest.mark.parametrize("name", lies(1))
@pytest.mark.parametrize(("side", "message"), [(4000, "over the limit"), (3000, "trunc|damaged")])
def test_a_lying_header_costs_no_memory(save, name, side, message):
    read_scan(save(name, FILES[name]))  # Loads the kernels.
    path = save(name, lies(side)[name])
    with little_memory(), pytest.raises(NasionError, match=message):
        read_scan(path)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.png", png_of(60_000), "over the limit"),
        ("a.stl", bytes(80) + b"\xff\xff\xff\xff", "truncated"),
        (
            "a.npy",
            samples.npy(np.ones((9, 3))).replace(b"(9, 3), }      ", b"(9999999, 3), }"),
            "trunc",
        ),
        ("a.gltf", gltf_with(100_000, nodes=200), "over the limit"),
        ("a.gltf", gltf_with(30, nodes=3000), "parts"),
    ],
    ids=range(5),
)
def test_other_claims_of_size(save, name, data, message):
    path = save(name, data)
    with little_memory(), pytest.raises(NasionError, match=message):
        read_scan(path, CAMERA)


def test_a_compressed_file_is_measured_before_it_is_kept(save):
    path = save("a.abs.gz", gzip.compress(bytes(1_000_000)) * 2000)
    with little_memory(), pytest.raises(NasionError, match="Unpacked, the file is over the limit"):
        read_scan(path)


def test_too_many_lines_are_refused_before_they_are_read(save):
    path = save("a.xyz", b"1 2 3\n" * (limits.MAX_POINTS + 1))
    with little_memory(), pytest.raises(NasionError, match="10,000,001 points"):
        read_scan(path)


def test_an_oversized_file_or_array(save):
    path = save("a.obj", b"v 1 2 3\n")
    with path.open("ab") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with little_memory():
        with pytest.raises(NasionError, match="over the limit of 2,000 MB"):
            read_scan(path)
        with pytest.raises(NasionError, match="over the limit"):
            Scan.from_points(np.broadcast_to(1.0, (limits.MAX_POINTS + 1, 3)))
        with pytest.raises(NasionError, match="over the limit"):
            Scan.from_depth(np.broadcast_to(1.0, (4000, 4000)), CAMERA)
    path.unlink()


@pytest.mark.parametrize("name", FILES)
def test_every_reader_keeps_the_limit_on_points(save, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_POINTS", len(samples.POINTS) - 1)
    with pytest.raises(NasionError, match="over the limit of 29"):
        read_scan(save(name, FILES[name]), CAMERA)


WORDS = (
    b'0 -1 1e999 nan 4294967295 99999999999999999999999 , ; " [ ] { \\ # \xff\xff\xff\x7f'.split()
)
INSERTS = st.sampled_from([*WORDS, b"", b"\n", b"\r", b" "]) | st.binary(max_size=4)


@st.composite
def corrupted(draw, data):
    """The data with a few bytes or words changed, and perhaps cut short."""
    for _ in range(draw(st.integers(1, 3))):
        words = [word.span() for word in re.finditer(rb"[\w.]+", data[:400])]
        start, insert = draw(st.integers(0, len(data))), draw(INSERTS)
        spans = st.sampled_from([(start, start), (start, start + len(insert))])
        start, end = draw(spans | st.sampled_from(words or [(0, 0)]))
        data = data[:start] + insert + data[end:]
    return data[: draw(st.none() | st.integers(0, len(data)))]


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", FILES)
@reusing_fixtures
@given(data=st.data())
def test_a_corrupt_scan_gives_a_valid_scan_or_a_nasion_error(save, name, data):
    read_scan(save(name, FILES[name]), CAMERA)
    path = save(name, data.draw(corrupted(FILES[name])))
    with little_memory(100), contextlib.suppress(NasionError):
        for scan in read_scans(path, CAMERA):
            assert len(scan.points) and np.isfinite(scan.points).all()
            if scan.triangles is not None:
                assert 0 <= scan.triangles.min() <= scan.triangles.max() < len(scan.points)


@pytest.mark.parametrize("name", FORMS)
@reusing_fixtures
@given(data=st.data())
def test_corrupt_intrinsics_give_a_valid_camera_or_a_nasion_error(save, name, data):
    path = save(name, data.draw(corrupted(FORMS[name].encode())))
    with contextlib.suppress(NasionError):
        scan = Scan.from_depth(np.full((480, 640), 500, np.uint16), Camera.load(path))
        assert np.isfinite(scan.points).all()
