"""The source uses only the public names of its dependencies, which outlast their releases."""

import ast
import re
from pathlib import Path

import pytest

import nasion

PACKAGE = Path(nasion.__file__).parent
PRIVATE = re.compile(r"_(?!_\w+__$)\w+")
DOCUMENTED = {"_asdict", "_exit", "_fields", "_make", "_replace"}  # Of Python's own library.


def defined_in(tree):
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Name(name, ast.Store()) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def private_names(tree, ours):
    """What is imported from, or looked up on, a dependency: any name that we do not define."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names) | ast.ImportFrom(names=names):
                paths = [f"{getattr(node, 'module', '')}.{name.name}".strip(".") for name in names]
                used = {
                    p for path in paths if not path.startswith("nasion") for p in path.split(".")
                }
            case ast.Attribute(attr=name) | ast.Call(
                ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]
            ):
                used = {name} - ours - DOCUMENTED
            case _:
                continue
        yield from ((node.lineno, name) for name in used if PRIVATE.fullmatch(name))


def test_no_private_name_of_a_dependency_is_used():
    trees = {path: ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    ours = {name for tree in trees.values() for name in defined_in(tree)}
    assert [
        f"{path.relative_to(PACKAGE)}:{line} {name}"
        for path, tree in trees.items()
        for line, name in private_names(tree, ours)
    ] == []


@pytest.mark.parametrize(
    "code",
    ["import a._b", "from a._b import c", "from a import _b", "a.c._b()", "getattr(a, '_b', 0)"],
)
def test_each_way_of_reaching_one_is_seen(code):
    assert list(private_names(ast.parse(code), set())) == [(1, "_b")]
