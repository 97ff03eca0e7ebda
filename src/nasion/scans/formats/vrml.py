"""VRML's .wrl, in which BU-3DFE and several scanners store their meshes."""

import re
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.files import damaged, read_unpacked, truncated
from nasion.scans.formats.meshes import join_parts
from nasion.scans.formats.numerals import fans, read_numbers

_REMARK = re.compile(rb'"[^"\r\n]*"|#[^\r\n]*')
_LIST = re.compile(rb"(?:Coordinate(?<!TextureCoordinate)3?\s*+\{\s*+point|coordIndex)\s*+\[")


def parse_wrl(file: BinaryIO) -> tuple[Array, Array | None]:
    """The vertices and triangles of a VRML file's shapes, in the shapes' own axes."""
    point_lists, index_lists, rest = _lists(read_unpacked(file))
    _check_transforms(rest, several_shapes=len(point_lists) > 1)
    if any(len(values) % 3 for values in point_lists):
        raise damaged("its list of points does not divide into x, y and z")
    shapes = [values.reshape(-1, 3) for values in point_lists]
    if len(shapes) == 1 < len(index_lists):  # Shapes of several materials share their points.
        index_lists = [np.concatenate([part for own in index_lists for part in (own, [-1])])]
    if len(shapes) != len(index_lists):
        return join_parts([(vertices, None) for vertices in shapes])
    return join_parts([(v, fans(i, len(v))) for v, i in zip(shapes, index_lists, strict=True)])


def _lists(text: bytes) -> tuple[list[Array], list[Array], bytes]:
    """The numbers of each list of points and of each list of indices, and the text between."""
    text = _REMARK.sub(b" ", text).replace(b",", b" ")
    points, indices, between, at = list[Array](), list[Array](), [], 0
    while found := _LIST.search(text, at):
        between.append(text[at : found.end()])
        if not (at := text.find(b"]", found.end()) + 1):
            raise truncated()
        lists = indices if found[0].startswith(b"coordIndex") else points
        room = 4 * limits.MAX_TRIANGLES - sum(map(len, lists))
        lists.append(read_numbers(text[found.end() : at - 1], room + 1))
        limits.check_parts(len(lists))
        if len(lists[-1]) > room:
            raise NasionError("The scene is over the limits on size; export the head alone.")
    return points, indices, b"".join([*between, text[at:]])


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
