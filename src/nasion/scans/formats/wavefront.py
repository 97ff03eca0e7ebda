"""Wavefront OBJ. trimesh splits a mesh by material, and misplaces relative indices."""

import re
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.files import FilePath, damaged, naming, open_file, to_text
from nasion.scans.formats import numerals

_VERTEX, _FACE = (re.compile(rb"\n[ \t]*+%b[ \t]([^#\n]*)" % key) for key in (b"v", b"f"))
_KIND = re.compile(rb"\n[ \t]*+([vf])[ \t]")
_BAD_LINE = re.compile(
    rb"(?mi)^[ \t]*+(v(?!([ \t]++[-+]?(\d*+\.?\d*+(e[-+]?\d++)?|nan|inf)(?<=\w|\.)){3}(\s|#|$))"
    rb"|f(?!([ \t]++-?[1-9]\d*+(/\S*+)?){3,}+[ \t]*+(#|$)))[ \t]"
)


def read_obj(path: FilePath, *, faces: bool = True) -> tuple[Array, Array]:
    """(N, 3) float64 vertices in the file's order, and (T, 3) int32 triangles counted from 0.

    Polygons become fans, or are skipped without `faces`. Materials are ignored.
    """
    with naming(path), open_file(path) as file:
        return parse_obj(file, faces=faces)


def parse_obj(file: BinaryIO, *, faces: bool = True) -> tuple[Array, Array]:
    """Like `read_obj`, from an open file."""
    to_text((text := file.read())[:64])  # Refuses what is not text.
    text = numerals.plain_numerals(numerals.with_line_feeds(text))
    vertices, corners, count = [np.empty((0, 3))], [np.empty(0)], 0
    try:
        for block in numerals.blocks(text.replace(b"\\\n", b" ")):
            lines = _VERTEX.findall(block := b"\n" + block)
            vertices.append(numerals.read_points(line + b" end" for line in lines))
            corners += [_corners(block, count)] if faces else []
            limits.check_counts(count := count + len(lines), sum(map(len, corners)) // 4)
    except ValueError:
        raise _bad_line(text, _BAD_LINE) from None
    if (highest := (indices := np.concatenate(corners)).max(initial=-1)) >= count:
        raise _bad_line(text, re.compile(rb"(?m)^[ \t]*+f\b.*\s%.0f\b" % (highest + 1)))
    return np.concatenate(vertices), numerals.fans(indices, count)


def _bad_line(text: bytes, pattern: re.Pattern[bytes]) -> NasionError:
    found = pattern.search(text)
    where = "line " + str(1 + text.count(b"\n", 0, found.start())) if found else "a line"
    return damaged(f"{where} is truncated, or is not a valid vertex or face")


def _corners(block: bytes, vertices_before: int) -> Array:
    """The block's polygons for `fans`. A negative index counts back from its own line."""
    lines = _FACE.findall(block)
    words = re.sub(rb"/\S*", b"", b" 0 ".join([*lines, b""])).split()
    corners = np.fromiter(map(float, words), np.float64, len(words))
    sizes = np.diff(np.flatnonzero(corners == 0), prepend=-1)
    if len(sizes) != len(lines) or (block[-1:] != b"\n" and lines and sizes[-1] < 4):
        raise ValueError
    if (corners < 0).any():
        is_vertex = np.array(_KIND.findall(block)) == b"v"
        so_far = np.repeat(vertices_before + np.cumsum(is_vertex)[~is_vertex], sizes)
        if (corners < -so_far).any():
            raise ValueError
        corners = np.where(corners < 0, corners + so_far + 1, corners)
    return corners - 1
