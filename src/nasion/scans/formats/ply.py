"""PLY, as text or binary of either byte order, with polygons of any size.

trimesh cannot read a binary file that mixes triangles and quads.
"""

from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import checked_kernel
from nasion.scans import limits
from nasion.scans.files import damaged, read_header, truncated
from nasion.scans.formats.numerals import read_numbers

_C_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES = _C_TYPES | {"float": "f4", "double": "f8", "int64": "i8", "uint64": "u8"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNERS = ("vertex_indices", "vertex_index")


class _Property(NamedTuple):
    name: str
    type: str
    length_type: str | None  # Only a list has one.


@dataclass
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


def parse_ply(file: BinaryIO) -> tuple[Array, Array | None]:
    """(N, 3) vertices, and (T, 3) triangles if there are any."""
    order, elements = _parse_header(read_header(file, rb"end_header", "PLY"))
    counts = {element.name: element.count for element in elements}
    limits.check_counts(counts.get("vertex", 0), counts.get("face", 0))
    if order:
        body = np.frombuffer(file.read(), np.uint8)
    else:  # Text becomes an array with one cell for each value, and is walked like binary data.
        most = sum(e.count * (1000 if p.length_type else 1) for e in elements for p in e.properties)
        body = read_numbers(file.read(), most)

    vertices, triangles, at = None, None, 0
    for element in elements:
        if vertices is not None and (triangles is not None or not counts.get("face")):
            break
        names = [p.name for p in element.properties]
        widths = np.array(
            [[_width(p.length_type, order), _width(p.type, order)] for p in element.properties],
            np.int64,
        ).reshape(-1, 2)
        if widths[:, 0].any():
            at, fans = _read_lists(body, at, element, widths, order)
            triangles = fans if element.name == "face" else triangles
            continue
        start, at = at, at + element.count * int(widths.sum())
        if at > len(body):
            raise truncated()
        if element.name == "vertex" and {"x", "y", "z"} <= set(names):
            rows = body[start:at].reshape(element.count, widths.sum())
            vertices = _coordinates(rows, element.properties, order)
    if vertices is None:
        raise damaged("it has no plain vertices with x, y and z")
    return vertices, triangles


def _parse_header(lines: list[list[str]]) -> tuple[str, list[_Element]]:
    order, elements = None, []
    for words in lines:
        match [word.lower() for word in words]:
            case ["format", encoding, *_]:
                order = _BYTE_ORDERS.get(encoding)
            case ["element", name, count] if count.isdecimal() and len(count) < 19:
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(_Property(name, _TYPES[kind], None))
            case ["property", "list", length, kind, name] if (
                elements and {length, kind} <= _TYPES.keys()
            ):
                elements[-1].properties.append(_Property(name, _TYPES[kind], _TYPES[length]))
            case ["element" | "property", *_]:
                raise damaged(f"its header has a line that PLY does not allow, {words!s:.80}")
    if order is None:
        raise damaged("its header names none of PLY's formats")
    return order, elements


def _width(code: str | None, order: str) -> int:
    return 0 if code is None else int(code[1]) if order else 1


def _coordinates(rows: Array, properties: list[_Property], order: str) -> Array:
    columns, at = {}, 0
    for name, code, _ in properties:
        cells = rows[:, at : (at := at + _width(code, order))]
        columns[name] = cells.view(order + code) if order else cells
    with np.errstate(invalid="ignore"):
        return np.hstack([columns[axis] for axis in "xyz"])


def _read_lists(
    body: Array, at: int, element: _Element, widths: Array, order: str
) -> tuple[int, Array]:
    """Where an element with lists ends, and the triangles of its polygons."""
    wanted = np.array([p.name in _CORNERS for p in element.properties])
    room = min(element.count, len(body) // 4) if wanted.any() else 0
    walk = (body, at, element.count, widths, wanted, order == ">")
    end, count = _walk_lists(*walk, triangles := np.empty((room, 3), np.int32))
    if end < 0:
        raise truncated()
    if count > room:  # Some polygons have more than three corners.
        limits.check_counts(0, count)
        _walk_lists(*walk, triangles := np.empty((count, 3), np.int32))
    return end, triangles[:count]


@checked_kernel
def _walk_lists(
    body: Array, at: int, count: int, widths: Array, wanted: Array, big_endian: bool, out: Array
) -> tuple[int, int]:
    """Walk `count` records, and fan the wanted lists into triangles as far as `out` has room.

    Returns where the records end, or -1 if the body ends first, and the count of triangles.
    """
    triangles = 0
    for _ in range(count):
        for p in range(len(widths)):
            length_width, width = widths[p, 0], widths[p, 1]
            if at + length_width > len(body):
                return -1, 0
            length = _integer(body, at, length_width, big_endian) if length_width else 1
            start = at + length_width
            at = start + length * width
            if at > len(body):
                return -1, 0
            for corner in range(2, length if wanted[p] else 0):
                if triangles < len(out):
                    for side, item in enumerate((0, corner - 1, corner)):
                        out[triangles, side] = _integer(
                            body, start + item * width, width, big_endian
                        )
                triangles += 1
    return at, triangles


@checked_kernel
def _integer(body: Array, at: int, width: int, big_endian: bool) -> int:
    """An unsigned integer; what is no valid length or index becomes one far too large."""
    value = 0.0
    for k in range(width):
        value = value * 256 + body[at + (k if big_endian else width - 1 - k)]
    return int(value) if 0 <= value < 2**31 and value == int(value) else 2**31 - 1
