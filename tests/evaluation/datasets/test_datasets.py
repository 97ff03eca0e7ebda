"""Manifests and folders. Listing reads no scan, so the files here are empty."""

import pytest

from nasion import NasionError
from nasion.evaluation.datasets import load_dataset

CLEAN = (
    "path,subject,role,light\n"
    "a/1.png,Zoë,gallery,day\n"
    'a/2.png,Zoë,probe,"dim, red"\n'
    "b/1.png,=1+1,,day\n"
    "c/1.png,007,train,\n"
)


def manifest(folder, text, encoding="utf-8"):
    path = folder / "scans.csv"
    path.write_bytes(text.encode(encoding))
    return path


def test_a_manifest_gives_roles_and_columns(tmp_path):
    split = load_dataset(manifest(tmp_path, CLEAN)).split()
    assert [(r.path, r.subject) for r in split.gallery] == [(tmp_path / "a/1.png", "Zoë")]
    assert [(r.subject, r.columns) for r in split.probes] == [
        ("Zoë", {"light": "dim, red"}),
        ("=1+1", {"light": "day"}),
    ]
    assert [r.subject for r in split.training] == ["007"]


def separated(text, separator):
    return text.replace(",", separator).replace(f'"dim{separator} red"', "dim, red")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        separated(CLEAN, ";"),
        separated(CLEAN, "\t"),
        separated(CLEAN, ";").replace("path", '"path"'),
        "sep=;\n" + separated(CLEAN, ";"),
        "My scans,,,\n\n" + CLEAN,
        CLEAN.replace("\n", ",,\n") + ",,,,,\n,,,,,\n",
        CLEAN.replace("path,subject,role,light", '"Path","Subject ",ROLE,Light'),
        CLEAN.replace("gallery", "Gallery").replace(",Zoë", ", Zoë "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("train,", "train"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(tmp_path, text):
    expected = load_dataset(manifest(tmp_path, CLEAN)).records
    assert load_dataset(manifest(tmp_path, text)).records == expected


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (CLEAN, "cp1252", "UTF-8"),
        (CLEAN, "utf-16", "UTF-8"),
        ("file,name\na.png,x\n", "utf-8", "path and subject"),
        ("path,subject\n", "utf-8", "no scans"),
        ("path,subject,subject\na.png,x,y\n", "utf-8", "two columns"),
        (CLEAN + "d.png,,probe\n", "utf-8", "line 6.*subject"),
        (CLEAN + "d.png,x,galery\n", "utf-8", "line 6.*'galery'"),
        (CLEAN + "b/../a/1.png,x,probe\n", "utf-8", "line 6.*line 2"),
        (CLEAN + "d.png,x,probe,dim, red\n", "utf-8", "line 6.*more cells"),
        (CLEAN + 'd.png,"x,probe\ne.png,y,probe\n', "utf-8", "line 7.*quote"),
        (CLEAN + 'd.png,x,probe,"dim\ne.png,y,probe,day\n', "utf-8", "line 7.*quote"),
        ('"path,subject"\n"a.png,x"\n', "utf-8", "header's quotes"),
        (CLEAN + "d\0.png,x,probe\n", "utf-8", "line 6.*control"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_cause(tmp_path, text, encoding, cause):
    with pytest.raises(NasionError, match=cause):
        load_dataset(manifest(tmp_path, text, encoding))


def test_a_folder_per_person_enrols_the_first_scan_or_video(tmp_path):
    names = ["ann/10.ply", "ann/2.ply", "ann/.3.ply", "bob/v1/1.png", "bob/v1/2.png"]
    for name in [*names, "bob/v2/1.png", ".git/1.ply"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "ann/loop").symlink_to(tmp_path)
    dataset = load_dataset(tmp_path)
    split = dataset.split()
    assert [dataset.name_of(r) for r in split.gallery] == ["ann/2.ply", *names[3:]]
    assert [dataset.name_of(r) for r in split.probes] == ["ann/10.ply", "bob/v2/1.png"]
    assert split.gallery[1].video == split.gallery[2].video != split.probes[1].video


def test_wrong_paths_and_names_say_what_to_give(tmp_path):
    with pytest.raises(NasionError, match="No such file"):
        load_dataset(tmp_path / "missing")
    with pytest.raises(NasionError, match="a folder for each person"):
        load_dataset(tmp_path)
    with pytest.raises(NasionError, match="bosphorus"):
        load_dataset(tmp_path, layout="bosporus")
    with pytest.raises(NasionError, match="Choose from: roles, first"):
        load_dataset(manifest(tmp_path, CLEAN)).split("frgc")
