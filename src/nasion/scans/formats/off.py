"""OFF and its variants. trimesh takes a truncated file for a smaller mesh, and is far slower."""

import re
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.scans import limits
from nasion.scans.files import damaged, read_exactly, truncated
from nasion.scans.formats.numerals import (
    SPACE,
    as_characters,
    integer_at,
    line_end,
    number_at,
    skip_blanks,
)

_GAP = rb"(?:\s|#[^\r\n]*+)*+"
_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?" + _GAP + rb"[A-Z]{0,4}OFF" + _GAP + rb"(\d{1,18})[ \t]++(\d{1,18})\b"
)
_HASH = ord("#")


def parse_off(file: BinaryIO) -> tuple[Array, Array]:
    """(N, 3) vertices and (T, 3) triangles."""
    header = _HEADER.match(file.read(65536))
    if header is None:
        raise damaged("it does not begin with OFF and the counts of vertices and faces")
    vertex_count, face_count = map(int, header.groups())
    limits.check_counts(vertex_count, face_count)
    file.seek(header.end())
    text = as_characters(read_exactly(file).data)
    if len(text) < 6 * vertex_count + 2 * face_count:
        raise truncated()
    vertices, triangles = np.empty((vertex_count, 3)), np.empty((face_count, 3), np.int32)
    count = _walk(text, face_count, vertices, triangles)
    if count < 0:
        raise damaged("it is truncated, or has a line that is no valid vertex or face")
    if count > face_count:  # Some polygons have more than three corners.
        limits.check_counts(vertex_count, count)
        _walk(text, face_count, vertices, triangles := np.empty((count, 3), np.int32))
    return vertices, triangles[:count]


@kernel
def _walk(text: Array, face_count: int, vertices: Array, triangles: Array) -> int:
    """Fill the arrays as far as they have room; give the count of triangles, or -1."""
    at = count = 0
    for row in range(len(vertices) + face_count):
        at = line_end(text, at)  # Past any colours or normals.
        while at < len(text) - 1 and (text[at] <= SPACE or text[at] == _HASH):
            at = line_end(text, at) if text[at] == _HASH else at + 1
        if row < len(vertices):
            for axis in range(3):
                start = skip_blanks(text, at)
                vertices[row, axis], at = number_at(text, start)
                if at == start or text[at] > SPACE:
                    return -1
            continue
        corners, end = integer_at(text, at)
        if end == at:
            return -1
        first, previous, at = 0, 0, end
        for corner in range(corners):
            start = skip_blanks(text, at)
            index, at = integer_at(text, start)
            if at == start or not 0 <= index < len(vertices):
                return -1
            if corner >= 2 and count < len(triangles):
                triangles[count] = first, previous, index
            count += corner >= 2
            first, previous = first if corner else index, index
    return count
