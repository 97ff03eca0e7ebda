"""Between the recogniser's templates and the rows that are stored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.faces import Face
from nasion.gallery.storage.store import Templates
from nasion.recognition import Recognizer, Template
from nasion.recognition.templates import fuse


def to_row(template: Template) -> Array:
    return np.append(template.quality, template.vector).astype(np.float32)


def from_row(row: Array, model_id: str) -> Template:
    return Template(row[1:], float(row[0]), model_id)


def enrolled_template(stored: Templates, model_id: str) -> Template:
    """A person's fused template. Its spread is not stored, but follows from their scans' rows."""
    usable = stored.parts[stored.parts.any(axis=1)]
    spread = fuse([from_row(row, model_id) for row in usable]).spread if len(usable) > 1 else 0.0
    return replace(from_row(stored.fused, model_id), spread=spread)


def fuse_rows(recognizer: Recognizer, rows: Sequence[Array]) -> Templates:
    """A person's templates from one row for each scan; all zeros if none is usable."""
    usable = [from_row(row, recognizer.model_id) for row in rows if row.any()]
    return Templates(to_row(fuse(usable)) if usable else rows[0], np.array(rows))


def embed_stored(recognizer: Recognizer, scans: Sequence[Array]) -> Templates:
    """Templates from stored points. A scan that this model cannot use is kept for the next."""
    rows = np.zeros((len(scans), 1 + recognizer.dimension), np.float32)
    for row, points_mm in zip(rows, scans, strict=True):
        try:
            row[:] = to_row(recognizer.embed(Face.from_aligned(points_mm)))
        except NoFaceError:
            continue
    return fuse_rows(recognizer, list(rows))
