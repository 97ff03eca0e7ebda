"""The formats of the benchmark datasets: FRGC's .abs, Bosphorus's .bnt and VRML's .wrl."""

import re
import struct
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.jit import kernel
from nasion.scans import limits
from nasion.scans.files import damaged, read_exactly, read_unpacked, truncated
from nasion.scans.meshes import join_parts
from nasion.scans.numerals import read_numbers

_ABS_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(\d{1,9})\s++rows\s++(\d{1,9})\s++columns\s++pixels[^\r\n]*"
)
_REMARK, _LINE = re.compile(rb'"[^"\r\n]*"|#[^\r\n]*'), re.compile(rb"[^\r\n]*")


def parse_abs(file: BinaryIO) -> tuple[Array, None]:
    """The valid points of a range image stored as planes of flags, x, y and z."""
    data = read_unpacked(file)
    header = _ABS_HEADER.match(data)
    if header is None:
        raise damaged("it does not begin with the rows, columns and pixels lines of .abs")
    count = int(header[1]) * int(header[2])
    limits.check_counts(count)
    values = read_numbers(data[header.end() :], 4 * count)
    if len(values) < 4 * count:
        raise truncated()
    planes = values.reshape(4, count)
    return planes[1:, planes[0] != 0].T, None


def parse_bnt(file: BinaryIO) -> tuple[Array, None]:
    """The valid points of a range image stored as planes of x, y, z, u and v."""
    rows, columns, missing, name_length = struct.unpack("<HHdH", read_exactly(file, 14).data)
    read_exactly(file, name_length)
    (value_count,) = struct.unpack("<I", read_exactly(file, 4).data)
    if value_count != 5 * rows * columns:
        raise damaged("its count of values does not fit its rows and columns")
    limits.check_counts(rows * columns)
    planes = read_exactly(file, 8 * value_count).view("<f8").reshape(5, rows * columns)[:3]
    return planes.compress((planes != missing).all(axis=0), axis=1).T, None


def parse_wrl(file: BinaryIO) -> tuple[Array, Array | None]:
    """The vertices and triangles of a VRML file's shapes, in the shapes' own axes."""
    text = read_unpacked(file)
    # Strings and comments are dropped. The last is mostly near the top, and searching is slow.
    last = max(text.rfind(b'"'), text.rfind(b"#"))
    end = _LINE.match(text, max(last, 0)).end()  # type: ignore[union-attr]
    text = (_REMARK.sub(b" ", text[:end]) + memoryview(text)[end:]).replace(b",", b" ")
    point_lists = _lists(rb"Coordinate(?<!TextureCoordinate)3?\s*+\{\s*+point", text)
    index_lists = _lists(rb"coordIndex", text)
    _check_transforms(text, several_shapes=len(point_lists) > 1)
    if any(len(values) % 3 for values in point_lists):
        raise damaged("its list of points does not divide into x, y and z")
    shapes = [values.reshape(-1, 3) for values in point_lists]
    if len(shapes) == 1 < len(index_lists):  # Shapes of several materials share their points.
        index_lists = [np.concatenate([part for own in index_lists for part in (own, [-1])])]
    if len(shapes) != len(index_lists):
        return join_parts([(vertices, None) for vertices in shapes])
    return join_parts([(v, _fans(i, len(v))) for v, i in zip(shapes, index_lists, strict=True)])


def _lists(field: bytes, text: bytes) -> list[Array]:
    """The numbers in the brackets after each occurrence of a field."""
    lists: list[Array] = []
    room = 4 * limits.MAX_TRIANGLES
    for found in re.finditer(field + rb"\s*+\[([^\]]*+)(\]?)", text):
        if not found[2]:
            raise truncated()
        lists.append(read_numbers(found[1], room + 1))
        room -= len(lists[-1])
        limits.check_parts(len(lists))
        if room < 0:
            raise NasionError("The scene is over the limits on size; export the head alone.")
    return lists


def _check_transforms(text: bytes, *, several_shapes: bool) -> None:
    """Refuse transforms that matter. Moving a lone shape or changing its unit does not."""
    fields = (
        (name, found[1])
        for name in (b"scale", b"translation", b"rotation")
        if name in text
        for found in re.finditer(name + rb"((?:\s++[-+.\d]\S*+){3,4})", text)
    )
    for count, (name, rest) in enumerate(fields):
        limits.check_parts(count // 3)
        values = read_numbers(rest.replace(b"}", b" "), 4)
        if name == b"scale":
            neutral = values.tolist() in [[unit] * 3 for unit in (1, 0.001, 0.01, 0.1)]
            harmless = (values == 1).all() if several_shapes else neutral
        else:
            harmless = not several_shapes or not values[3 if name == b"rotation" else 0 :].any()
        if not harmless:
            raise NasionError(
                "The VRML file scales or assembles its shapes with Transform nodes, which are "
                "not applied; export it as PLY or OBJ."
            )


def _fans(indices: Array, vertex_count: int) -> Array:
    """The triangles of polygons that each end with -1."""
    if len(indices) and not -1 <= indices.min() <= indices.max() < vertex_count:
        raise damaged("a polygon names a vertex that it lacks")
    return _fill_fans(indices, np.empty((len(indices), 3), np.int32))


@kernel
def _fill_fans(indices: Array, triangles: Array) -> Array:
    count = start = 0
    for at in range(len(indices)):
        if indices[at] < 0:
            start = at + 1
        elif at - start >= 2:
            triangles[count, 0], triangles[count, 1] = indices[start], indices[at - 1]
            triangles[count, 2] = indices[at]
            count += 1
    return triangles[:count]
