"""The Point Cloud Library's PCD, in its text, binary and compressed modes.

pypcd4 takes a truncated file for a smaller cloud, and refuses text parted by tabs.
"""

import struct
from typing import BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.jit import checked_kernel
from nasion.scans import limits
from nasion.scans.files import damaged, decoding, read_exactly, read_header, truncated
from nasion.scans.formats.numerals import read_numbers

_LZF_BEST_RATIO = 88  # Three bytes repeat at most 264.


def parse_pcd(file: BinaryIO) -> tuple[Array, None]:
    """(N, 3) points, or (rows, columns, 3) for an organised cloud."""
    lines = read_header(file, rb"DATA[ \t]+\w+", "PCD")
    header = {words[0].upper(): [word.lower() for word in words[1:]] for words in lines}
    with decoding("PCD"):
        rows = int(header.get("HEIGHT", ["1"])[0])
        count = int(header["POINTS"][0]) if "POINTS" in header else int(header["WIDTH"][0]) * rows
        limits.check_counts(count)
        names = header["FIELDS"]
        if not {"x", "y", "z"} <= set(names):
            raise NasionError(
                "It has no fields x, y and z, so it holds features or normals and no positions; "
                "give the cloud that they were computed from.",
                "not_depth",
            )
        repeats = np.array(header.get("COUNT", [1] * len(names)), np.uint16).astype(np.int64)
        sizes = np.array(header["SIZE"], np.uint8) * repeats
        axes = [names.index(axis) for axis in "xyz"]
        types = [np.dtype(f"<{header['TYPE'][k]}{header['SIZE'][k]}") for k in axes]
        if any(t.kind not in "iuf" for t in types) or (repeats[axes] != 1).any():
            raise damaged("its x, y and z are not single numbers")
    starts, stride = np.cumsum(sizes) - sizes, int(sizes.sum())

    match header["DATA"]:
        case ["ascii"]:
            width = int(repeats.sum())
            values = read_numbers(file.read(), count * width)
            if len(values) < count * width:
                raise truncated()
            columns = [values.reshape(count, width)[:, repeats[:k].sum()] for k in axes]
        case ["binary"]:
            data = read_exactly(file, count * stride).reshape(-1, stride)
            cells = [data[:, starts[k] : starts[k] + sizes[k]] for k in axes]
            columns = [cell.view(t)[:, 0] for cell, t in zip(cells, types, strict=True)]
        case ["binary_compressed"]:  # Stored field by field.
            data = _read_compressed(file, count * stride)
            cells = [data[count * starts[k] : count * (starts[k] + sizes[k])] for k in axes]
            columns = [cell.view(t) for cell, t in zip(cells, types, strict=True)]
        case _:
            raise damaged("its DATA is none of ascii, binary and binary_compressed")
    with np.errstate(invalid="ignore"):
        points = np.stack(columns, axis=1)
    return points.reshape(rows, -1, 3) if 1 < rows < count and count % rows == 0 else points, None


def _read_compressed(file: BinaryIO, size: int) -> Array:
    packed_size, stated_size = struct.unpack("<II", read_exactly(file, 8).data)
    limits.check_bytes(stated_size, limits.MAX_UNPACKED_PCD_BYTES, "Unpacked, the file")
    packed = read_exactly(file, packed_size)
    if size == stated_size <= _LZF_BEST_RATIO * packed_size:
        data = np.empty(size, np.uint8)
        if _unpack_lzf(packed, data):
            return data
    raise damaged("its compressed points cannot be unpacked")


@checked_kernel
def _unpack_lzf(packed: Array, out: Array) -> bool:
    """Whether the runs of literal bytes and of repeats fill `out` exactly."""
    at = filled = 0
    while at < len(packed):
        control = int(np.int64(packed[at]))
        at += 1
        if control < 32:
            length = control + 1
            if at + length > len(packed) or filled + length > len(out):
                return False
            for k in range(length):
                out[filled + k] = packed[at + k]
            at += length
        else:
            long_run = control >> 5 == 7
            if at + long_run >= len(packed):
                return False
            length = (control >> 5) + 2 + (packed[at] if long_run else 0)
            back = ((control & 31) << 8) + packed[at + long_run] + 1
            if back > filled or filled + length > len(out):
                return False
            for k in range(length):  # A repeat may overlap itself.
                out[filled + k] = out[filled + k - back]
            at += 1 + long_run
        filled += length
    return filled == len(out)
