"""Each layer imports only from those below it, and only training imports torch."""

import ast
from collections import Counter
from pathlib import Path

import pytest

import nasion

PACKAGE = Path(nasion.__file__).parent
LAYERS = [
    {"arrays", "errors", "files", "parallel", "settings"},
    {"geometry"},
    {"scans"},
    {"faces"},
    {"encodings"},
    {"recognition"},
    {"synthesis"},
    {"gallery"},
    {"live"},
    {"evaluation", "archive", "demo"},
    {"training", "server", "client"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def imported_by(layer):
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield [*node.module.split("."), node.names[0].name]


def test_every_module_has_a_layer():
    tops = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {top.removesuffix(".py") for top in tops} - set(HEIGHT) == set()


def test_no_folder_has_more_than_14_modules():
    sizes = Counter(path.parent for path in PACKAGE.rglob("*.py") if path.stem != "__init__")
    assert {folder: size for folder, size in sizes.items() if size > 14} == {}


@pytest.mark.parametrize("layer", sorted(HEIGHT))
def test_imports_point_downward(layer):
    imports = list(imported_by(layer))
    used = {parts[1] for parts in imports if parts[0] == "nasion"} - {layer}
    public = HEIGHT["cli"] - 1  # `from nasion import Scan` is for those above the library.
    assert {name for name in used if HEIGHT.get(name, public) >= max(HEIGHT[layer], 1)} == set()
    assert layer == "training" or "torch" not in {parts[0] for parts in imports}
