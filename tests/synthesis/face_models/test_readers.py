import io
import pickle
import sys
from pathlib import Path
from types import ModuleType

import h5py
import numpy as np
import pytest
from scipy import sparse

from nasion import NasionError
from nasion.synthesis.face_models.expressions import random_expression
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.gpmm import Gpmm

RNG = np.random.default_rng(0)
MEAN_MM = np.array([[-70, 0, 0], [70, 0, 0], [0, 60, 10], [0, -70, 60], [0, 0, 100.0]])
TRIANGLES = np.array([[0, 3, 4], [3, 1, 4], [1, 2, 4], [2, 0, 4]], np.uint32)
SHAPEDIRS = RNG.normal(0, 1e-4, (5, 3, 400))


def write_basel(path, scaled=False):
    """Returns each part's offsets for one deviation."""
    offsets = {}
    with h5py.File(path, "w") as file:
        for name, mean, modes in (("shape", MEAN_MM - 1, 4), ("expression", np.ones((5, 3)), 2)):
            basis, deviation = np.linalg.qr(RNG.normal(size=(15, modes)))[0], 2.0 + np.arange(modes)
            file[f"{name}/model/mean"] = mean.ravel().astype("f4")
            file[f"{name}/model/pcaBasis"] = (basis * deviation if scaled else basis).astype("f4")
            file[f"{name}/model/pcaVariance"] = (deviation**2).astype("f4")
            file[f"{name}/representer/cells"] = TRIANGLES.T
            offsets[name] = (basis * deviation).T.reshape(modes, 5, 3)
    return offsets


def flame_arrays():
    """The jaw hinges midway between the first two vertices, and moves only the chin."""
    regressor, weights = np.zeros((5, 5)), np.zeros((5, 5))
    regressor[2, :2], weights[3, 2] = 0.5, 1
    return {
        "v_template": MEAN_MM / 1000,
        "f": TRIANGLES,
        "shapedirs": np.asfortranarray(SHAPEDIRS),
        "J_regressor": regressor,
        "weights": weights,
    }


class Python2Pickler(pickle._Pickler):
    """Writes bytes as Python 2's str, as the published files have them."""

    def save(self, value, save_persistent_id=True):
        if isinstance(value, bytes):
            self.write(pickle.BINSTRING + len(value).to_bytes(4, "little") + value)
        else:
            super().save(value, save_persistent_id)


@pytest.mark.parametrize("scaled", [False, True])
def test_basel_is_read_by_equation_8(tmp_path, scaled):
    offsets = write_basel(tmp_path / "model.h5", scaled)
    model = load_face_model(tmp_path / "model.h5")
    np.testing.assert_allclose(model.mean_mm, MEAN_MM - MEAN_MM[4], atol=1e-5)
    np.testing.assert_allclose(model.shape_mm, offsets["shape"], atol=1e-5)
    np.testing.assert_allclose(model.expression_mm, offsets["expression"], atol=1e-5)
    np.testing.assert_array_equal(model.triangles, TRIANGLES)
    assert len(next(Gpmm(spacing_mm=3).faces(model, RNG, RNG)).points_mm) > 500
    write_basel(tmp_path / "model.h5", scaled)
    assert load_face_model(tmp_path / "model.h5").name != model.name


@pytest.mark.parametrize("form", ["npz", "python 2", 0, 2, 4, 5])
def test_flame_is_read_in_millimetres_with_a_jaw(tmp_path, monkeypatch, form):
    path, parts = tmp_path / ("model.npz" if form == "npz" else "model.pkl"), flame_arrays()
    if form == "npz":
        np.savez(path, **parts)
    else:
        monkeypatch.setitem(sys.modules, "chumpy", chumpy := ModuleType("chumpy"))
        chumpy.Ch = type("Ch", (), {"__module__": "chumpy"})
        wrapped = chumpy.Ch()
        vars(wrapped).update(x=parts["shapedirs"], _dirty_vars=set())
        parts |= {"shapedirs": wrapped, "J_regressor": sparse.csc_matrix(parts["J_regressor"])}
        content = io.BytesIO()
        pickler = (
            Python2Pickler(content, 2) if form == "python 2" else pickle.Pickler(content, form)
        )
        pickler.dump(parts)
        path.write_bytes(content.getvalue())
        monkeypatch.undo()
    model = load_face_model(path)
    np.testing.assert_allclose(model.mean_mm, MEAN_MM - MEAN_MM[4], atol=1e-4)
    offsets = np.vstack([model.shape_mm, model.expression_mm[:-1]])
    np.testing.assert_allclose(offsets, 1000 * SHAPEDIRS.transpose(2, 0, 1), atol=1e-5)
    assert len(model.shape_mm) == 300
    chin = (-70 + 60j) * (np.exp(0.3j) - 1)
    np.testing.assert_allclose(model.expression_mm[-1, 3], [0, chin.real, chin.imag], atol=1e-4)
    assert chin.real < -10 and not model.expression_mm[-1, :3].any()
    betas = np.array([random_expression(model, RNG, 1.0) for _ in range(100)])
    assert betas[:, -1].min() == 0 < 0.5 < betas[:, -1].max()
    assert betas[:, :-1].std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("suffix", [".pkl", ".npz"])
def test_loading_runs_nothing_that_the_file_names(tmp_path, suffix):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path, parts = tmp_path / f"model{suffix}", flame_arrays() | {"f": np.array([Touch()])}
    if suffix == ".npz":
        np.savez(path, **parts)
    else:
        path.write_bytes(pickle.dumps(parts))
    with pytest.raises(NasionError, match="not a FLAME model"):
        load_face_model(path)
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(parts))
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": TRIANGLES + 1}, "fit together"),
        ({"shapedirs": SHAPEDIRS * np.nan}, "not finite"),
        ({"v_template": MEAN_MM}, "own units"),
    ],
)
def test_faulty_arrays_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "model.npz", **flame_arrays() | change)
    with pytest.raises(NasionError, match=message):
        load_face_model(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("name", "message"), [("a.h5", "Basel"), ("a.pkl", "FLAME"), ("a.txt", "download-ict")]
)
def test_other_files_are_refused(tmp_path, name, message):
    (tmp_path / name).write_text("Sign in to download this model.")
    with pytest.raises(NasionError, match=message):
        load_face_model(tmp_path / name)
