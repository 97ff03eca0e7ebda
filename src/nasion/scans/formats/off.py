"""OFF and its variants. trimesh takes a truncated file for a smaller mesh."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.scans import limits
from nasion.scans.files import damaged, decoding, truncated
from nasion.scans.formats.numerals import fans, plain_numerals, read_points, with_line_feeds

_GAP = rb"(?:\s|#.*+)*+"
_HEADER = re.compile(_GAP + rb"[A-Z]{0,4}OFF" + _GAP + rb"(\d{1,18})[ \t]++(\d{1,18})\b.*")


def parse_off(file: BinaryIO) -> tuple[Array, Array]:
    """(N, 3) vertices and (T, 3) triangles."""
    text = plain_numerals(with_line_feeds(file.read()))
    if (header := _HEADER.match(text)) is None:
        raise damaged("it does not begin with OFF and the counts of vertices and faces")
    vertex_count, face_count = map(int, header.groups())
    limits.check_counts(vertex_count, face_count)
    lines = (line for line in io.BytesIO(text[header.end() :]) if line.lstrip()[:1] not in b"#")
    with decoding("OFF"):
        vertices = read_points(islice(lines, vertex_count))
        corners = np.fromiter(_corners(islice(lines, face_count)), np.int64)
    if len(vertices) < vertex_count or np.count_nonzero(corners < 0) != face_count:
        raise truncated()
    return vertices, fans(corners, vertex_count)


def _corners(lines: Iterable[bytes]) -> Iterator[int]:
    for line in lines:
        count, *rest = line.split()
        if len(rest) < int(count):
            raise truncated()
        yield from map(int, rest[: int(count)])  # A colour may follow.
        yield -1
