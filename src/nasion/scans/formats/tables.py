"""Tables of numbers as people save them: XYZ, CSV, PTS and the like.

Libraries take the separator on trust: trimesh reads "1,5 2,5 3,5" as (1, 5, 2).
"""

import io
import itertools
import re
from array import array
from collections import Counter
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.files import to_text, truncated
from nasion.scans.formats.numerals import plain_numerals, with_line_feeds

MOST_CLOUD_COLUMNS = 31
"""A wider table or array is a depth frame."""

_SEPARATORS = ";\t| ,"  # In order of trust; a space stands for any run of blanks.
_NUMBER = re.compile(r"(?i)[-+]?((\d++([.,]\d++|\.)?|[.,]\d++)(e[-+]?\d++)?|nan\S*|inf(inity)?)")
_PLAIN = re.compile(r"(?ia)[-+]?((\d++\.?\d*+|\.\d++)(e[-+]?\d++)?|nan|inf(inity)?)")
_DIGIT = re.compile(r"[0-9]|[^\x00-\x7f]")  # Anything beyond ASCII may be another script's digit.
_SAMPLE_BYTES, _SAMPLE_LINES = 250_000, 100
_QUOTE, _COMMA, _CELL_END = b'",;'


class _Layout(NamedTuple):
    separator: str
    titles: list[str]  # The lines above the first row.
    rows: list[list[str]]  # The cells of the first rows, as far as they are alike.


def holds_table(start: bytes) -> bool:
    """Whether a file that begins so is a table of numbers, unlike notes or a list of labels."""
    layout = _find_layout(_sample(start.replace(b"\0", b"")))
    if layout is None or len(layout.rows) < min(10, 20_000 // len(layout.rows[0])):
        return False
    plain = all(not cell or _NUMBER.fullmatch(cell) for cell in layout.rows[-1])
    return plain or _named_axes(layout) is not None


def parse_table(file: BinaryIO, *, counted: bool = False) -> Array:
    """(N, 3) points with NaN for holes, or every column of a table too wide to be a cloud.

    Args:
        file: The table, perhaps under titles and a header that names x, y and z.
        counted: A lone number above the rows is their count, as in PTS.
    """
    lines = _sample(file.read(_SAMPLE_BYTES))
    layout = _find_layout(lines)
    if layout is None:
        raise NasionError(
            "The file has no rows of x, y and z; give a point a line, as three plain numbers "
            "parted by spaces, commas or semicolons."
        )
    width = len(layout.rows[0])
    wide = width > MOST_CLOUD_COLUMNS
    columns = _filled_columns(layout) if wide else _named_axes(layout) or _unnamed_axes(layout)

    line_count = _count_lines(file)
    limits.check_counts((line_count - sum(map(bool, layout.titles))) * (width if wide else 1))
    file.seek(0)
    body = _plain(file.read()).split(b"\n", len(layout.titles))[-1]
    body = _with_semicolons(body, layout.separator)
    _check_commas(layout, columns, body)

    values = _read_rows(plain_numerals(body), layout, columns)
    stated = layout.titles[-1].strip() if counted and layout.titles else ""
    if re.fullmatch(r"\d{1,18}", stated) and len(values) < int(stated):
        raise truncated()
    return values


def _count_lines(file: BinaryIO) -> int:
    """The count of lines that are not empty, found in little memory."""
    file.seek(0)
    count, last = 0, b"\n"
    while chunk := file.read(1 << 20):
        text, last = np.frombuffer(last + chunk, np.uint8), chunk[-1:]
        ends = (text == ord("\n")) | (text == ord("\r"))
        count += int(np.count_nonzero(ends[:-1] > ends[1:]))
    return count


def _plain(data: bytes) -> bytes:
    """The text with line feeds for line ends, ASCII minus signs and no byte-order mark."""
    if not data.isascii():
        data = data.replace("−".encode(), b"-").replace("\N{NO-BREAK SPACE}".encode(), b" ")
    return with_line_feeds(data)


def _sample(start: bytes) -> list[str]:
    return to_text(_plain(start)).split("\n")


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.replace('"', "").split()
    if separator == "," and '"' in line:  # A quoted comma parts nothing.
        parts = line.split('"')
        parts[::2] = [part.replace(",", ";") for part in parts[::2]]
        line, separator = "".join(parts), ";"
    return [cell.strip() for cell in line.replace('"', "").split(separator)]


def _find_layout(lines: list[str]) -> _Layout | None:
    """The separator and width that most of the first lines with digits agree on."""
    with_digits = (
        (number, line)
        for number, line in enumerate(lines)
        if re.search(r"\d|(?i:nan)", line) and not line.lstrip().startswith(("#", "//"))
    )
    rows: dict[tuple[str, int], dict[int, list[str]]] = {}
    votes: Counter[tuple[str, int]] = Counter()
    starts: dict[str, int] = {}  # The first line that is surely no title, even if it is garbled.
    for number, line in itertools.islice(with_digits, _SAMPLE_LINES):
        for separator in _SEPARATORS:
            cells = _cells(line, separator)
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if numbers >= 2 and len(cells) >= 3 and not re.search("[A-Za-z]{2}", line):
                starts.setdefault(separator, number)
            if numbers and numbers + cells.count("") >= 3:
                rows.setdefault((separator, len(cells)), {})[number] = cells
                votes[separator, len(cells)] += min(numbers, 3)
    if not votes:
        return None
    best = max(votes, key=lambda key: (votes[key], -_SEPARATORS.index(key[0])))
    start = min(*rows[best], starts.get(best[0], len(lines)))
    return _Layout(best[0], lines[:start], list(rows[best].values()))


def _named_axes(layout: _Layout) -> list[int] | None:
    """The columns that a header calls x, y and z, or "X (mm)", "Points:0", "pos_x" and so on."""
    width = len(layout.rows[0])
    for title in reversed(layout.titles[-_SAMPLE_LINES:]):
        bare = re.sub(r"[(\[][^()\[\]]*[)\]]", "", title.lower().lstrip('#/% "'))
        names = _cells(bare, layout.separator)
        # R and pandas may leave the column of row labels without a name.
        names = [""] * (len(names) == width - 1 > 2 and _counts_up(layout, 0)) + names
        for pattern in ("{}|points:{}", r"(?!n|rot).*[\W_]{0}|(pos|point|p){0}|{0}[\W_].*"):
            found = [
                [k for k, name in enumerate(names) if re.fullmatch(pattern.format(*axis), name)]
                for axis in ("x0", "y1", "z2")
            ]
            if len(names) == width and all(found) and len({ks[0] for ks in found}) == 3:
                return [ks[0] for ks in found]
    return None


def _filled_columns(layout: _Layout) -> list[int]:
    columns = zip(*layout.rows, strict=True)
    return [k for k, cells in enumerate(columns) if any(map(_NUMBER.fullmatch, cells))]


def _unnamed_axes(layout: _Layout) -> list[int]:
    """The first three columns of numbers, after one that numbers the rows."""
    columns = _filled_columns(layout)
    if len(columns) < 3:
        raise NasionError("The rows have fewer than three numbers; give x, y and z on each line.")
    return columns[1:4] if len(columns) > 3 and _counts_up(layout, columns[0]) else columns[:3]


def _counts_up(layout: _Layout, column: int) -> bool:
    cells = [row[column] for row in layout.rows]
    return any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1))


def _check_commas(layout: _Layout, columns: list[int], body: bytes) -> None:
    """Refuse commas that could be read in two ways. `body` has none left that part cells."""
    first_line = len(layout.titles) + 1
    cells = [row[k] for row in layout.rows for k in columns]
    others = [cell for row in layout.rows for cell in row]
    whole = sum(bool(re.fullmatch(r"[-+]?[1-9]\d*", cell)) for cell in cells)
    pointed = any("." in cell for cell in cells)
    if with_commas := [cell for cell in cells if "," in cell]:
        grouped = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in with_commas)
        doubtful = pointed or (grouped and whole > len(cells) // 10)
    else:  # The first rows have numbers without commas, so a later comma is out of keeping.
        doubtful = bool(pointed or whole) and not any("," in cell for cell in others)
    if doubtful and b"," in body and (comma := re.search(rb"\d,\d", body)):
        line = first_line + body.count(b"\n", 0, comma.start())
        raise NasionError(
            f"A comma on line {line} may mark decimals or thousands; save the numbers with "
            "decimal points and no thousands separators."
        )
    if (
        layout.separator == ","
        and 3 < len(_filled_columns(layout)) <= MOST_CLOUD_COLUMNS
        and not any("." in cell or "," in cell for cell in others)
        and not _named_axes(layout)
    ):
        raise NasionError(
            f"Line {first_line} has only whole numbers, whose commas may part columns or mark "
            "decimals; part the columns with semicolons, or name each in a header line such as "
            "x,y,z,r,g,b."
        )


def _with_semicolons(body: bytes, separator: str) -> bytes:
    """The text without quotes, and with semicolons for any separator but blanks."""
    if separator == "," and b'"' in body:
        text = np.frombuffer(body, np.uint8)
        quoted = np.logical_xor.accumulate(text == _QUOTE)
        body = np.where((text == _COMMA) & ~quoted, np.uint8(_CELL_END), text).tobytes()
        separator = ";"
    body = body.replace(b'"', b"")
    return body if separator in " ;" else body.translate(bytes.maketrans(separator.encode(), b";"))


def _read_rows(body: bytes, layout: _Layout, columns: list[int]) -> Array:
    """The chosen columns. NumPy reads a table of nothing but numbers; others go line by line."""
    delimiter, width = None if layout.separator == " " else ";", len(layout.rows[0])
    with suppress(ValueError):
        table = np.loadtxt(io.BytesIO(body), delimiter=delimiter, ndmin=2, encoding="latin1")
        if table.shape[1] == width:
            return table[:, columns]
    values = array("d")
    for number, data in enumerate(io.BytesIO(body), len(layout.titles) + 1):
        cells = [cell.strip() for cell in data.decode(errors="replace").split(delimiter)]
        if not cells or cells[0].startswith(("#", "/")):
            continue
        chosen = [cells[k] for k in columns if k < len(cells)]
        row = [float(cell) if _PLAIN.fullmatch(cell) else None for cell in chosen]
        numbers = len(row) - row.count(None)
        garbled = any(x is None and _DIGIT.search(c) for x, c in zip(row, chosen, strict=True))
        # Notes, and the counts between a PTS file's blocks, are not rows.
        worded = cells[0] and not _NUMBER.match(cells[0])
        note = not (numbers or garbled) or (worded and numbers < (2 if garbled else 3))
        if len(cells) >= width and not any(cells[width:]) and not (garbled or (worded and note)):
            values.extend(np.nan if x is None else x for x in row)
        elif not (note or (len(cells) == 1 and not garbled and not body.endswith(data))):
            raise NasionError(
                f"Line {number} is truncated or is not a row of {width} cells; write plain "
                "numbers such as -1234.5, without units or thousands separators."
            )
    return np.array(values).reshape(-1, len(columns))
