"""Generated people, written in each public dataset's own format and layout, end to end."""

import gzip
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from nasion import NasionError, Recognizer, Scan, read_scan
from nasion.evaluation import run
from nasion.evaluation.datasets import load_dataset
from nasion.evaluation.report.summary import cautions


def planes(depth, camera, missing):
    """(3, rows * columns) coordinates with y up and z toward the viewer."""
    xyz = np.full((3, depth.size), float(missing))
    xyz[:, depth.ravel() > 0] = (Scan.from_depth(depth, camera).points * [1, -1, -1]).T.round(2)
    return xyz


def words(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def write_abs(path, depth, camera):
    lines = ["{} rows\n{} columns\npixels (flag X Y Z):".format(*depth.shape)]
    lines += map(words, [(depth > 0).astype(int), *planes(depth, camera, -999999)])
    path.write_bytes(gzip.compress("\n".join(lines).encode(), 1))


def write_bnt(path, depth, camera):
    values = np.r_[planes(depth, camera, -1e9), np.zeros((2, depth.size))].astype("<f8")
    header = struct.pack("<HHdH5sI", *depth.shape, -1e9, 5, b"a.png", values.size)
    path.write_bytes(header + values.tobytes())


def write_wrl(path, depth, camera):
    corner = np.arange(depth.size).reshape(depth.shape)[:-1, :-1].reshape(-1, 1)
    quads = corner + np.array([0, depth.shape[1], depth.shape[1] + 1, 1])
    z = depth.ravel()[quads].astype(float)
    used, quads = np.unique(quads[(z.min(1) > 0) & (np.ptp(z, axis=1) < 15)], return_inverse=True)
    path.write_text(
        "#VRML V2.0 utf8\nShape { geometry IndexedFaceSet { coord Coordinate { point [\n"
        f"{words(planes(depth, camera, 0).T[used])} ] }}\n"
        f"coordIndex [ {words(np.c_[quads, np.full(len(quads), -1)])} ] }} }}"
    )


def write_raw(path, depth, camera):
    np.stack([depth] * 2).astype("<u2").tofile(path)


def write_png(path, depth, camera):
    Image.fromarray(depth).save(path)


@pytest.mark.parametrize(
    ("protocol", "write", "gallery", "probe", "probes"),
    [
        ("frgc", write_abs, "Fall2003range/0{}d9.abs.gz", "Spring2004range/0{}d10.abs.gz", 2),
        ("bosphorus", write_bnt, "bs0{0}/bs0{0}_N_N_0.bnt", "bs0{0}/bs0{0}_E_FEAR_0.bnt", 2),
        ("bu3dfe", write_wrl, "F00{0}/F00{0}_NE00WH_F3D.wrl", "F00{0}/F00{0}_AN01WH_F3D.wrl", 2),
        ("bu4dfe", write_wrl, "M0{}/Angry/000.wrl", "M0{}/Happy/000.wrl", 2),
        ("lock3dface-1", write_raw, "0{}_Kinect_NU_1DEPTH.RAW", "0{}_Kinect_FE_1DEPTH.RAW", 4),
        ("iiitd", write_png, "fold1/training/{}/Depth/1.png", "fold1/testing/{}/Depth/1.png", 2),
    ],
)
def test_each_dataset(tmp_path, frames, camera, evaluate, protocol, write, gallery, probe, probes):
    for person, own in enumerate(frames, 54):
        for name, depth in zip((gallery, probe), own, strict=True):
            (path := tmp_path / name.format(person)).parent.mkdir(parents=True, exist_ok=True)
            write(path, depth, camera)
    if protocol == "iiitd":
        for person in range(1, 54):  # They are for training, so are never read.
            (path := tmp_path / gallery.format(person)).parent.mkdir(parents=True)
            path.touch()
    found = evaluate(tmp_path, "--json", "--variance", 4)
    assert (found["protocol"], found["probes"], found["failed"]) == (protocol, probes, 0)
    assert [result["rank1"] for result in found["results"]] == [1] * (9 if probes == 4 else 3)


def test_iiitd_jpeg_needs_a_stated_scale_and_no_other_reader_takes_it(tmp_path, frames, camera):
    for person in range(1, 56):
        for part, depth in zip(("training", "testing"), frames[person % 2], strict=True):
            (folder := tmp_path / f"fold1/{part}/{person}/Depth").mkdir(parents=True)
            (path := folder / "1.jpg").touch()
            if person > 53:
                levels = np.where(depth < 1020, np.rint(depth / 4), 0).astype(np.uint8)
                Image.fromarray(levels).convert("RGB").save(path, quality=95)
    with pytest.raises(NasionError, match="one grey level"):
        load_dataset(tmp_path, replace(camera, depth_unit_mm=1))
    stated = replace(camera, depth_unit_mm=4)
    dataset = load_dataset(tmp_path, stated)
    (scan,) = dataset.scans(dataset.records[-1])
    assert np.median(np.abs(scan.values - depth)[levels > 0]) <= 2
    (result,) = run.evaluate(dataset, [Recognizer()])
    assert (result.figures.rates["rank1"].value, result.failures) == (1, [])
    assert "8-bit JPEG" in cautions(dataset, [result])[-1]
    with pytest.raises(NasionError):
        read_scan(path, stated)
