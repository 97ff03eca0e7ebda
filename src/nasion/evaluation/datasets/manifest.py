"""Read a CSV that lists a dataset's scans."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from nasion.errors import NasionError
from nasion.evaluation.datasets.records import Record, frames_of
from nasion.scans.limits import check_bytes

MAX_BYTES = 200_000_000
ROLES = ("gallery", "probe", "train")


def read_text(path: Path) -> str:
    """The text of a list that the user wrote."""
    try:
        check_bytes(path.stat().st_size, MAX_BYTES, str(path))
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise NasionError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise NasionError(f"Cannot read {path}: {error.strerror}.") from None


def read_manifest(path: Path) -> list[Record]:
    """The records of a CSV with columns path and subject, and perhaps role, video and others."""
    records: list[Record] = []
    line_of: dict[str, int] = {}
    for line, cells in read_rows(path, ["path", "subject"]):
        where = f"{path}, line {line}"
        name, subject = cells.pop("path"), cells.pop("subject")
        role, video = cells.pop("role", "").lower(), cells.pop("video", "")
        if not name or not subject:
            raise NasionError(f"{where}: every row needs both a path and a subject.")
        if set(name + subject) & set("\0\n"):
            raise NasionError(f"{where}: a cell holds a control character; check its quotes.")
        if role and role not in ROLES:
            raise NasionError(f"{where}: the role is {role!r}; use {', '.join(ROLES)} or nothing.")
        file = path.parent / name.replace("\\", "/")
        for record in frames_of(Record(file, subject, role, video, cells)):
            if (first := line_of.setdefault(os.path.normpath(record.path), line)) != line:
                raise NasionError(f"{where}: {name} is also on line {first}; list each scan once.")
            records.append(record)
    return records


def read_rows(path: Path, needed: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row's line number and cells. Titles and `sep=` lines may precede the header."""
    lines = read_text(path).split("\n")
    for start, separator in product(range(len(lines[:10])), ",;\t"):
        header = [cell.strip(' "').lower() for cell in lines[start].split(separator)]
        if set(needed) <= set(header):
            text = io.StringIO("\n".join(lines[start:]))
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                rows = [(start + reader.line_num, [c.strip() for c in row]) for row in reader]
            except csv.Error:
                where = f"{path}, line {start + reader.line_num}"
                raise NasionError(f"{where}: a quote here or above is not closed.") from None
            if not set(needed) <= set(header := [cell.lower() for cell in rows[0][1]]):
                raise NasionError(
                    f"{path}: the header's quotes hide its {' or '.join(needed)}; remove them."
                )
            return _named(path, header, rows[1:])
    raise NasionError(f"{path} needs a header row with the columns {' and '.join(needed)}.")


def _named(
    path: Path, header: list[str], rows: list[tuple[int, list[str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise NasionError(f"{path} has two columns named {twice[0]}; rename one.")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise NasionError(
                f"{path}, line {line}: more cells than columns; quote text that holds a separator."
            )
        if any(cells):
            padded = zip(header, cells + [""] * len(header), strict=False)
            yield line, {name: cell for name, cell in padded if name}
