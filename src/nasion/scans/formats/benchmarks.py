"""The formats of the benchmark datasets: FRGC's .abs and Bosphorus's .bnt."""

import re
import struct
from typing import BinaryIO

from nasion.arrays import Array
from nasion.scans import limits
from nasion.scans.files import damaged, read_exactly, read_unpacked, truncated
from nasion.scans.formats.numerals import read_numbers

_ABS_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(\d{1,9})\s++rows\s++(\d{1,9})\s++columns\s++pixels[^\r\n]*"
)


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
