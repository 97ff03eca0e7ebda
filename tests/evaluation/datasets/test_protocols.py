"""Each protocol's split, on empty files named as the dataset names its own."""

from itertools import product

import numpy as np
import pytest

from nasion import Camera, NasionError
from nasion.evaluation.datasets import load_dataset


def lay_out(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def names(records):
    return [record.path.name for record in records]


def subjects(records):
    return sorted({int(record.subject) for record in records})


def test_frgc(tmp_path):
    scans = {
        "Spring2003range": ["02463d452.abs.gz", "04201d302.abs.gz"],
        "Fall2003range": ["02463d546.abs", "02463d546.abs.gz", "02463d1000.abs", "02463d547.ppm"],
        "Spring2004range": ["02463d2.abs", "04202d440.abs", "04202d438.abs"],
    }
    lay_out(tmp_path, [f"FRGC-2.0-dist/nd1/{k}/{n}" for k, v in scans.items() for n in v])
    split = load_dataset(tmp_path).split("frgc")
    assert names(split.training) == scans["Spring2003range"]
    assert names(split.gallery) == ["02463d546.abs", "04202d438.abs"]
    assert names(split.probes) == ["02463d1000.abs", "02463d2.abs", "04202d440.abs"]
    assert len(split.all_pairs().probes) == len(split.all_pairs().gallery) == 5


def test_bosphorus(tmp_path):
    kept = ["CAU_A22A25_0", "E_HAPPY_0", "LFAU_14_0", "N_N_1", "UFAU_2_0"]
    left = ["YR_R10_0", "PR_U_0", "CR_RD_0", "O_GLASSES_0", "IGN_INV_0"]
    files = product(["bs000", "bs001"], [*kept, *left, "N_N_0"], ["bnt", "png", "lm3"])
    dataset = load_dataset(lay_out(tmp_path, [f"{s}/{s}_{c}.{e}" for s, c, e in files]))
    split = dataset.split()
    assert names(split.gallery) == ["bs000_N_N_0.bnt", "bs001_N_N_0.bnt"]
    assert names(split.probes) == [f"{s}_{c}.bnt" for s in ("bs000", "bs001") for c in kept]
    assert (len(dataset.records), split.training) == (20, [])


def test_bu3dfe(tmp_path):
    files = product(["F0001", "M0001"], ["AN01", "NE00", "SU04"], ["F3D.wrl", "RAW.wrl", "F3D.bnd"])
    split = load_dataset(lay_out(tmp_path, [f"{s}/{s}_{e}WH_{x}" for s, e, x in files])).split()
    assert names(split.gallery) == ["F0001_NE00WH_F3D.wrl", "M0001_NE00WH_F3D.wrl"]
    assert [(r.subject, r.columns["level"]) for r in split.probes] == list(
        product(["F0001", "M0001"], ["01", "04"])
    )
    assert split.noise_variances_mm2 == (4, 8, 16, 32, 64)


def test_bu4dfe(tmp_path):
    files = product(["F001", "M034"], ["Happy", "Angry"], ["000.wrl", "001.wrl", "000.jpg"])
    lay_out(tmp_path, ["BU_WrlViewer_V2/sample.wrl", *map("/".join, files)])
    dataset = load_dataset(tmp_path)
    split = dataset.split()
    assert [dataset.name_of(r) for r in split.gallery] == [
        "F001/Angry/000.wrl",
        "M034/Angry/000.wrl",
    ]
    assert [r.video for r in split.probes] == ["Angry", "Happy", "Happy"] * 2
    assert split.noise_variances_mm2 == (4, 8, 16, 32, 64)


def test_lock3dface_1_in_frames(tmp_path):
    videos = ["NU_2", "NU_01", "FE_1", "OC_1", "PS_1"]
    lay_out(
        tmp_path,
        [f"depth/001_Kinect_{v}DEPTH/{i:02}.png" for v in videos for i in range(1, 13)]
        + ["later/001_Kinect_NU_1DEPTH/01.png", "color/001_Kinect_FE_1COLOR/01.png"],
    )
    dataset = load_dataset(tmp_path, later_visit=tmp_path / "later")
    split = dataset.split("lock3dface-1")
    assert split.training == split.gallery
    assert [dataset.name_of(r) for r in split.gallery] == [
        f"depth/001_Kinect_NU_01DEPTH/{i:02}.png" for i in (1, 3, 5, 7, 9, 11)
    ]
    assert [r.columns["subset"] for r in split.probes] == ["FE"] * 12 + ["OC"] * 12 + [
        "PS"
    ] * 12 + ["TM"]
    assert len({r.video for r in split.probes}) == 4


@pytest.mark.parametrize(("division", "trained"), [("a", 100), ("b", 200), ("c", 300), ("d", 400)])
def test_lock3dface_2_in_raw_videos(tmp_path, division, trained):
    files = product(range(1, 404), ["NU_1", "NU_2", "FE_1"])
    lay_out(tmp_path, [f"{s:03}_Kinect_{v}DEPTH.RAW" for s, v in files])
    (tmp_path / "tm.txt").write_bytes(b"\xef\xbb\xbf403_Kinect_NU_2DEPTH.RAW\r\n")
    split = load_dataset(tmp_path, later_visit=tmp_path / "tm.txt").split(f"lock3dface-2{division}")
    assert subjects(split.training) == list(range(1, trained + 1))
    assert len(split.training) == 3 * trained
    assert subjects(split.gallery) == subjects(split.probes) == list(range(trained + 1, 404))
    assert {(r.path.name[3:], r.keep) for r in split.gallery} == {("_Kinect_NU_1DEPTH.RAW", 1)}
    assert [r.columns["subset"] for r in split.probes] == ["FE"] * (403 - trained) + ["TM"]


def test_lock3dface_1_takes_six_even_frames_of_a_raw_video(tmp_path):
    frames = np.zeros((12, 424, 512), "<u2")
    frames[:, 200, 200] = 600 + np.arange(12)
    frames.tofile(tmp_path / "001_Kinect_NU_1DEPTH.RAW")
    dataset = load_dataset(tmp_path, Camera.load("kinect-v2"))
    (record,) = dataset.split("lock3dface-1").training
    assert [scan.points[0, 2] for scan in dataset.scans(record)] == [600, 602, 604, 606, 608, 610]


def test_lock3dface_never_guesses_the_later_visit(tmp_path):
    lay_out(tmp_path, ["a/001_Kinect_NU_1DEPTH.RAW", "b/001_Kinect_NU_1DEPTH.RAW", "c/x.txt"])
    with pytest.raises(NasionError, match="--later-visit"):
        load_dataset(tmp_path)
    with pytest.raises(NasionError, match="none of the dataset's videos"):
        load_dataset(tmp_path, later_visit=tmp_path / "c")


def test_iiitd(tmp_path):
    files = product(["fold1", "fold2"], ["testing", "training"], range(1, 107), ["Depth", "RGB"])
    lay_out(tmp_path, [f"{f}/{part}/{s}/{stream}/1.png" for f, part, s, stream in files])
    with pytest.raises(NasionError, match="depth scale"):
        load_dataset(tmp_path, Camera(525, 525))
    dataset = load_dataset(tmp_path, Camera(525, 525, depth_unit_mm=1))
    split = dataset.split()
    assert (subjects(split.training), len(split.training)) == (list(range(1, 54)), 106)
    for records, part in ((split.gallery, "training"), (split.probes, "testing")):
        expected = [f"fold1/{part}/{s}/Depth/1.png" for s in range(54, 107)]
        assert [dataset.name_of(r) for r in records] == expected
