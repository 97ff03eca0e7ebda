"""Wavefront OBJ. Libraries split a mesh by material and renumber it, which ruins a shape model."""

from codecs import BOM_UTF8
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.scans import limits
from nasion.scans.files import FilePath, damaged, naming, open_file, read_exactly, to_text
from nasion.scans.formats.numerals import (
    LINE_FEED,
    SPACE,
    as_characters,
    ends_line,
    integer_at,
    line_end,
    number_at,
    skip_blanks,
)

_V, _F, _HASH, _SLASH, _BACKSLASH = b"vf#/\\"


def read_obj(path: FilePath) -> tuple[Array, Array]:
    """(N, 3) float64 vertices in the file's order, and (T, 3) int32 triangles counted from 0.

    Polygons become fans. Materials and the files that they name are ignored.
    """
    with naming(path), open_file(path) as file:
        return parse_obj(file)


def parse_obj(file: BinaryIO) -> tuple[Array, Array]:
    """Like `read_obj`, from an open file."""
    to_text(start := file.read(64))  # Refuses what is not text.
    file.seek(len(BOM_UTF8) if start.startswith(BOM_UTF8) else 0)
    text = as_characters(read_exactly(file).data)
    # With no room to write in, the first pass only counts.
    vertex_count, triangle_count, _ = _walk(text, np.empty((0, 3)), np.empty((0, 3), np.int32))
    limits.check_counts(vertex_count, triangle_count)
    vertices, triangles = np.empty((vertex_count, 3)), np.empty((triangle_count, 3), np.int32)
    bad_at = _walk(text, vertices, triangles)[2]
    if bad_at >= 0:
        before = text[:bad_at].tobytes()
        line = 1 + (before.count(b"\n") or before.count(b"\r"))
        raise damaged(f"line {line} is truncated, or is not a valid vertex or face")
    return vertices, triangles


@kernel
def _walk(text: Array, vertices: Array, triangles: Array) -> tuple[int, int, int]:
    """The counts of vertices and triangles, and where the first bad line is, or -1."""
    vertex_count = triangle_count = at = 0
    filling = len(vertices) + len(triangles) > 0
    while at < len(text) - 1:
        start = at = _skip_gap(text, at)
        keyword = text[at] if at + 1 < len(text) and text[at + 1] <= SPACE else 0
        if keyword == _V:
            at += 1
            for axis in range(3 if filling else 0):
                at = _skip_gap(text, at)
                vertices[vertex_count, axis], end = number_at(text, at)
                if end == at or (text[end] > SPACE and text[end] != _HASH):
                    return 0, 0, start
                at = end
            vertex_count += 1
        elif keyword == _F:
            corners = first = previous = 0
            at = _skip_gap(text, at + 1)
            while not ends_line(text[at]) and text[at] != _HASH:
                index, end = integer_at(text, at)
                index = index + vertex_count if index < 0 else index - 1
                garbled = text[end] > SPACE and text[end] not in (_SLASH, _HASH, _BACKSLASH)
                if filling and (garbled or not 0 <= index < len(vertices)):
                    return 0, 0, start
                if corners == 0:
                    first = index
                elif corners >= 2:
                    if filling:
                        triangles[triangle_count] = first, previous, index
                    triangle_count += 1
                corners, previous, at = corners + 1, index, max(end, at + 1)
                while text[at] > SPACE and text[at] != _BACKSLASH:
                    at += 1
                at = _skip_gap(text, at)
            if filling and corners < 3 and at == len(text) - 1:
                return 0, 0, start
        at = line_end(text, at) + 1
    return vertex_count, triangle_count, -1


@kernel
def _skip_gap(text: Array, at: int) -> int:
    """The next place that is neither a blank nor a backslash that joins two lines."""
    at = skip_blanks(text, at)
    while text[at] == _BACKSLASH and at + 3 < len(text) and ends_line(text[at + 1]):
        at = skip_blanks(text, at + 2 + (text[at + 2] == LINE_FEED))
    return at
