"""Other people's networks, embeddings and scores beside ours, and files for other tools."""

import csv
import shutil

import numpy as np
import onnx
import pytest
from pyeer.eer_stats import calculate_roc, get_eer_values
from sklearn.metrics import roc_auc_score

from nasion import NasionError, find_face, read_scan
from nasion.demo import PEOPLE
from nasion.encodings import SurfaceEncoding
from nasion.evaluation import run
from nasion.evaluation.datasets import load_dataset
from nasion.evaluation.outside import Embeddings, Scores
from nasion.evaluation.report.files import write_score_files

NAMES = np.array([f"{person}/{take}.ply" for take in range(11) for person in range(30)])
PERSON = np.arange(330) % 30
GENUINE = PERSON[30:, None] == PERSON[:30]


def write_csv(path, rows, **style):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **style).writerows(rows)
    return path


@pytest.fixture
def dataset(tmp_path):
    """Thirty people whose scans are not at hand. The first 30 rows are the gallery."""
    rows = [["path", "subject"], *zip(NAMES, PERSON, strict=True)]
    return load_dataset(write_csv(tmp_path / "scans.csv", rows))


@pytest.fixture
def vectors():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 8))[PERSON] + rng.normal(0, 0.7, (330, 8))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def figures(dataset, method, **options):
    rates = run.evaluate(dataset, [method], **options)[0].figures.rates
    return {name: rate and rate.value for name, rate in rates.items()}


def score_rows(scores):
    pairs = np.ndindex(scores.shape)
    return [
        ["probe", "gallery", "score"],
        *([NAMES[30 + p], NAMES[g], scores[p, g]] for p, g in pairs),
    ]


def test_embeddings_and_scores_in_each_form_give_the_known_figures(dataset, vectors, tmp_path):
    scores = vectors[30:] @ vectors[:30].T
    np.savez(tmp_path / "e.npz", paths=NAMES, embeddings=7 * vectors)
    # Any rising function of a score will do, however it crowds them.
    np.savez(
        tmp_path / "s.npz", probes=NAMES[:30], gallery=NAMES[30:], scores=np.exp(20 * scores.T)
    )
    as_excel = [
        [name.replace("/", "\\"), *(str(number).replace(".", ",") for number in vector)]
        for name, vector in zip(NAMES, vectors, strict=True)
    ]
    write_csv(tmp_path / "e.csv", [["Path", *range(8)], *as_excel], delimiter=";")
    write_csv(tmp_path / "s.csv", score_rows(50 * scores - 900))
    for method, name in [(Embeddings, "e"), (Scores, "s")]:
        for suffix in ("npz", "csv"):
            got = figures(dataset, method(tmp_path / f"{name}.{suffix}"))
            assert got["rank1"] == np.mean(scores.argmax(axis=1) == PERSON[30:]) < 1
            assert got["auc"] == pytest.approx(roc_auc_score(GENUINE.flat, scores.flat), abs=1e-5)
            assert [got[own] for own in ("tmr", "fmr", "fnir", "fpir")] == [None] * 4


def test_all_pairs_need_scoring_in_one_order_only(dataset, vectors, tmp_path):
    scores = np.where(np.tri(330, k=-1, dtype=bool), vectors @ vectors.T, np.nan)
    np.savez(tmp_path / "s.npz", probes=NAMES, gallery=NAMES, scores=scores)
    np.savez(tmp_path / "e.npz", paths=NAMES, embeddings=vectors)
    listed, embedded = (
        figures(dataset, method, all_pairs=True)
        for method in (Scores(tmp_path / "s.npz"), Embeddings(tmp_path / "e.npz"))
    )
    assert listed == pytest.approx(embedded, abs=1e-3)


def test_a_fusion_scores_the_mean_of_its_scans(tmp_path):
    scans = [["path", "subject", "role"], *([n, n[0], "gallery"] for n in ("a1", "a2", "b1"))]
    dataset = load_dataset(write_csv(tmp_path / "scans.csv", [*scans, ["a3", "a", "probe"]]))
    rows = [["probe", "gallery", "score"], ["a3", "a1", 10], ["a3", "a2", 0], ["a3", "b1", 6]]
    (result,) = run.evaluate(dataset, [Scores(write_csv(tmp_path / "s.csv", rows))])
    assert (result.figures.pairs.mate_score[0], result.figures.pairs.rank[0]) == (5, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[:-1], "lacks a score between .*29/10.ply"),
        (lambda rows: [*rows, rows[-1]], "a pair twice"),
        (lambda rows: [*rows, ["a", "b", "high"]], "line 9002: 'high' is not a number"),
        (lambda rows: [rows[0], ["a", "b", 1]], "does not list the scan under the name 0/0.ply"),
        (lambda rows: rows[:1], "no score"),
        (lambda rows: rows[1:], "header row"),
    ],
)
def test_refused_scores(dataset, tmp_path, change, cause):
    path = write_csv(tmp_path / "s.csv", change(score_rows(np.ones((300, 30)))))
    with pytest.raises(NasionError, match=cause):
        figures(dataset, Scores(path))


def test_an_npz_is_never_unpickled(tmp_path, vectors):
    np.savez(tmp_path / "e.npz", paths=NAMES.astype(object), embeddings=vectors)
    with pytest.raises(NasionError, match="paths as strings"):
        Embeddings(tmp_path / "e.npz")


def test_pyeer_finds_our_equal_error_rate_with_failed_scans_counted(dataset, vectors, tmp_path):
    np.savez(tmp_path / "mine.npz", paths=NAMES[:-20], embeddings=vectors[:-20])
    (result,) = run.evaluate(dataset, [Embeddings(tmp_path / "mine.npz")])
    write_score_files(tmp_path, [result])
    genuine, impostor, bob = (
        np.loadtxt(tmp_path / f"mine_first-by-frame_{kind}.txt")
        for kind in ("genuine", "impostor", "bob")
    )
    assert (len(result.failures), len(genuine), len(impostor)) == (20, 300, 280 * 29)
    eer = get_eer_values(*calculate_roc(genuine, impostor)[1:])[3]
    assert eer == pytest.approx(result.figures.rates["eer"].value, abs=0.5 / 300)  # Half a pair.
    assert eer > 0.1
    for label, scores in ((1, genuine), (-1, impostor)):
        np.testing.assert_array_equal(bob[bob[:, 0] == label, 1], scores)


@pytest.fixture
def network(tmp_path):
    """The weighted surface itself as an embedding, with the weights in a file beside it."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[N, 3, 32, 32] x) => (float[N, D] y)'
        "{ scaled = Mul(x, w) y = Flatten(scaled) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((3, 32, 32), "f4"), "w"))
    onnx.save(model, tmp_path / "flat.onnx", save_as_external_data=True, location="flat.data")
    return tmp_path / "flat.onnx"


@pytest.fixture
def people(tmp_path):
    for path in PEOPLE.glob("person-000[12]/0[01].png"):
        (folder := tmp_path / "people" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    return tmp_path / "people"


def test_their_methods_share_our_table_and_report(
    people, network, evaluate, camera, tmp_path, monkeypatch
):
    paths = sorted(people.glob("*/*.png"))
    names = [path.relative_to(people).as_posix() for path in paths]
    faces = [find_face(read_scan(path, camera)) for path in paths]
    maps = [SurfaceEncoding(32).encode(face)["surface"].ravel() for face in faces]
    np.savez(tmp_path / "maps.npz", paths=names, embeddings=maps)
    np.savez(
        tmp_path / "wrong.npz",
        probes=names,
        gallery=names,
        scores=-np.eye(2).repeat(2, 0).repeat(2, 1),
    )
    words = [people, "--with-network", network, "--encoding", '{"kind": "surface", "size": 32}']
    words += ["--with-embeddings", tmp_path / "maps.npz", "--with-scores", tmp_path / "wrong.npz"]
    results = evaluate(*words, "--json", "--report", tmp_path / "r")["results"]
    assert [r["model"] for r in results] == ["default", "flat", "maps", "wrong"]
    assert results[3]["rank1"] == 0
    with (tmp_path / "r/scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    flat, listed = ([float(r["score"]) for r in rows if r["model"] == m] for m in ("flat", "maps"))
    assert len(flat) == 4 and flat == pytest.approx(listed, abs=2e-5)

    monkeypatch.setenv("COLUMNS", "200")
    noisy = evaluate(*words, "--variance", 4).split("cross-quality")[1].splitlines()[0]
    assert noisy.split()[-2:] == ["–", "–"]  # Noise cannot reach what was computed elsewhere.


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--encoding", "surface"], r"takes .*32, 32.* gives surface float32 \[1, 3, 64, 64\]"),
        (["--encoding", "photo"], "surface"),
        (["--encoding", "{size"], "JSON"),
        ([], "--encoding"),
    ],
)
def test_refused_networks(people, network, evaluate, words, cause):
    with pytest.raises(NasionError, match=cause):
        evaluate(people, "--with-network", network, *words)


def test_score_files_are_replaced_only_when_asked(people, evaluate, tmp_path):
    evaluate(people, "--score-files", tmp_path / "s")
    with pytest.raises(NasionError, match="--overwrite"):
        evaluate(people, "--score-files", tmp_path / "s")
    evaluate(people, "--score-files", tmp_path / "s", "--overwrite")
    assert len(list((tmp_path / "s").iterdir())) == 3
