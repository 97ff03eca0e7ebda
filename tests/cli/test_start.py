"""What a command loads, and where it keeps its compiled kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from commands import run_apart

import nasion
from nasion.demo import PEOPLE, demo_scans

REPORT = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"


def python(code, *words, **options):
    command = [sys.executable, "-c", code, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


def loaded_by(*words):
    done = run_apart(*words, first=REPORT)
    assert done.status == 0, done.err
    return set(done.out.split())


def test_a_command_on_a_frame_loads_no_library_that_it_does_not_need():
    frame = demo_scans()["Ada"][0]
    loaded = loaded_by("inspect", frame, "--camera", PEOPLE / "camera.json")
    assert "numba" in loaded and not loaded & {"trimesh", "onnx", "scipy.ndimage"}


def test_an_install_that_cannot_be_written_compiles_once_and_says_so(tmp_path):
    package = tmp_path / "nasion"
    left_out = shutil.ignore_patterns("__pycache__", "*.onnx")
    shutil.copytree(Path(nasion.__file__).parent, package, ignore=left_out)
    (package / "scans" / "cameras" / "__pycache__").touch()  # This stops root too.
    code = "import nasion; print(nasion.Scan.from_depth([[700]], nasion.Camera(365, 365)).points)"
    home = {
        "PYTHONPATH": str(tmp_path),
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path / "c"),
    }
    first, second = (python(code, env=os.environ | home) for _ in range(2))
    assert "Compiling" in first.stderr and not second.stderr
    assert first.stdout == second.stdout and "700" in first.stdout


def test_loading_a_model_leaves_no_telemetry_behind(tmp_path):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    python("import nasion; nasion.Recognizer()", env=clean | {"HOME": str(tmp_path)})
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
