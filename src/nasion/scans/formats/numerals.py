"""What the readers of text formats share: lines, numbers and polygons."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from nasion.arrays import Array
from nasion.scans import limits
from nasion.scans.files import damaged

_BLOCK_BYTES = 1 << 20


def with_line_feeds(text: bytes) -> bytes:
    """The text with a line feed at each line's end, and without a byte-order mark."""
    text = text.removeprefix(BOM_UTF8)
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def blocks(text: bytes, end: bytes = rb"\n") -> Iterator[bytes]:
    """Pieces of about a megabyte that each stop at `end`, so that splitting one costs little."""
    pattern, at = re.compile(end), 0
    while at < len(text):
        found = pattern.search(text, at + _BLOCK_BYTES)
        yield text[at : (at := found.end() if found else len(text))]


def plain_numerals(text: bytes) -> bytes:
    """The text with points for decimal commas, and "nan" for Windows' "nan(ind)"."""
    text = text.replace(b",", b".")
    return re.sub(rb"nan\(\w*\)", b"nan", text) if b"(" in text else text


def read_numbers(text: bytes, at_most: int) -> Array:
    """The first numbers, float64, of a text that holds only numbers and white space."""
    words = chain.from_iterable(plain_numerals(block).split() for block in blocks(text, rb"\s"))
    try:
        return np.fromiter(map(float, islice(words, min(at_most, len(text)))), np.float64)
    except ValueError:
        raise damaged("it is truncated, or has something else where a number belongs") from None


def read_points(lines: Iterable[bytes]) -> Array:
    """(N, 3) float64: the first three numbers of each line. Raises ValueError for a bad line."""
    # The extra line keeps NumPy from warning when there is no other.
    return np.loadtxt(chain([b"0 0 0"], lines), usecols=(0, 1, 2), ndmin=2, encoding="latin1")[1:]


def fans(corners: Array, vertex_count: int) -> Array:
    """(T, 3) int32 triangles of the polygons in a list of corners, where each ends with -1."""
    if len(corners) and not -1 <= corners.min() <= corners.max() < vertex_count:
        raise damaged("a polygon names a vertex that it lacks")
    corners, places = corners.astype(np.int32), np.arange(len(corners), dtype=np.int32)
    first = np.maximum.accumulate(np.where(corners < 0, places + 1, 0))
    last = places[places - first >= 2]
    limits.check_counts(vertex_count, len(last))
    return np.stack([corners[first[last]], corners[last - 1], corners[last]], axis=1)
