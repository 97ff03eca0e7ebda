"""Other people's methods: an ONNX network over one of our encodings, embeddings, or scores.

They have no threshold of their own, so they get only the figures that need none.
"""

import hashlib
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nasion.arrays import Array, unit
from nasion.encodings import ENCODINGS
from nasion.errors import NasionError
from nasion.evaluation.datasets import fingerprint
from nasion.evaluation.datasets.manifest import read_rows
from nasion.faces import Face
from nasion.faces.runtime import open_network
from nasion.recognition import Template
from nasion.scans.limits import check_bytes
from nasion.settings import choose

_MOST_NPZ_BYTES = 1_000_000_000


class Outside:
    """A method whose score is the cosine of two embeddings, and which fuses them by their mean."""

    false_match_rate = None
    reads_faces = False
    name: str
    model_id: str

    def template(self, scan: str, face: Face | str) -> Template:
        """The template of the scan so named, given its face or why there is none."""
        raise NotImplementedError

    def fuse(self, templates: Sequence[Template]) -> Template:
        return self._of(np.mean([template.vector for template in templates], axis=0))

    def stack(self, templates: Sequence[Template | None]) -> Any:
        """A row for each template, for `scores`. None stands for a failed scan."""
        failed = np.full(max(len(t.vector) if t else 1 for t in templates), np.nan)
        return np.array([t.vector if t else failed for t in templates], np.float32)

    def scores(self, first: Any, second: Any) -> Array:
        """(P, G) scores of two stacks, NaN where there is none."""
        return first @ second.T

    def _of(self, embedding: Array) -> Template:
        if not (np.isfinite(embedding).all() and embedding.any()):
            raise NasionError(f"The embedding from {self.name} is zero or not finite.")
        return Template(unit(embedding.astype(float)).astype(np.float32), 0.5, self.model_id)


class Network(Outside):
    """An ONNX network from a batch of encoded faces to their embeddings.

    Args:
        path: The file. Its output named `embedding` is used, or else its first.
        encoding: A kind of `ENCODINGS`, or a table of `kind` and settings. The network's inputs
            take the encoding's arrays by name, but where there is only one, any name will do.
    """

    reads_faces = True

    def __init__(self, path: str | Path, encoding: str | dict[str, Any]) -> None:
        import onnx

        table = {"kind": encoding} if isinstance(encoding, str) else encoding
        self._encoding = choose(ENCODINGS, table, "encoding")
        try:
            network = onnx.load(path).SerializeToString()  # With any weights that lie beside it.
            self._session = open_network(network)
        except Exception as error:  # ONNX's errors share no narrower base.
            raise NasionError(f"Cannot open the network {path}: {error}") from None
        self.name, self.model_id = Path(path).stem, hashlib.sha256(network).hexdigest()[:32]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "embedding" if "embedding" in outputs else outputs[0]

    def template(self, scan: str, face: Face | str) -> Template:
        if isinstance(face, str):
            raise NasionError(face)
        arrays = {name: array[None] for name, array in self._encoding.encode(face).items()}
        wanted = {node.name: node.shape for node in self._session.get_inputs()}
        keys = dict(zip(wanted, arrays if len(arrays) == 1 else wanted, strict=False))
        try:
            inputs = {name: arrays[key] for name, key in keys.items()}
            (embedding,) = self._session.run([self._output], inputs)
        except Exception as error:
            given = ", ".join(f"{name} {a.dtype} {list(a.shape)}" for name, a in arrays.items())
            raise NasionError(
                f"The network {self.name} failed. It takes {wanted}, and the encoding gives "
                f"{given}; check the encoding and its settings."
            ) from error
        return self._of(embedding.ravel())


class _Listed(Outside):
    """What a file says of scans, by their names within the dataset."""

    def __init__(self, path: Path, scans: Sequence[str]) -> None:
        self.name, self.model_id = path.stem, fingerprint(path)
        self._rows = {posixpath.normpath(s.replace("\\", "/")): i for i, s in enumerate(scans)}
        if len(self._rows) < len(scans):
            raise NasionError(f"{path} names a scan twice, or in two ways; name each once.")

    def _row(self, scan: str) -> int:
        if scan not in self._rows:
            raise NasionError(f"{self.name} does not list the scan under the name {scan}.")
        return self._rows[scan]


class Embeddings(_Listed):
    """A CSV of `path` and a column for each number, or an .npz of `paths` and `embeddings`."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        if path.suffix.lower() == ".npz":
            self._vectors, scans = _read_npz(path, "embeddings", "paths")
        else:
            rows = list(read_rows(path, ["path"]))
            scans = [cells["path"] for _, cells in rows]
            columns = [c for c in rows[0][1] if c not in ("path", "subject")] if rows else []
            numbers = [[_number(path, line, cells[c]) for c in columns] for line, cells in rows]
            self._vectors = np.array(numbers)
        super().__init__(path, scans)

    def template(self, scan: str, face: Face | str) -> Template:
        return self._of(self._vectors[self._row(scan)])


class Scores(_Listed):
    """A CSV of `probe`, `gallery` and `score`, or an .npz of `probes`, `gallery` and `scores`.

    Higher is more alike, on any scale. A pair may be given in either order. A template lists its
    scans' rows, and the score of two fusions is the mean score of their scans.
    """

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        if path.suffix.lower() == ".npz":
            scores, probes, gallery = _read_npz(path, "scores", "probes", "gallery")
            rows, columns = np.indices(scores.shape).reshape(2, -1)
        else:
            lines = list(read_rows(path, ["probe", "gallery", "score"]))
            probes, gallery = ([cells[side] for _, cells in lines] for side in ("probe", "gallery"))
            scores = np.array([_number(path, line, cells["score"]) for line, cells in lines])
            rows = columns = np.arange(len(lines))
        scans, numbers = np.unique(probes + gallery, return_inverse=True)
        super().__init__(path, scans.tolist())
        given = np.isfinite(scores := scores.ravel())
        if not given.any():
            raise NasionError(f"{path} holds no score.")
        a, b, scores = numbers[rows[given]], numbers[len(probes) + columns[given]], scores[given]
        if len(np.unique(a * len(scans) + b)) < len(a):
            raise NasionError(f"{path} scores a pair twice; give one method's scores, once each.")
        a, b = np.r_[a, b], np.r_[b, a]
        _, first = np.unique(a * len(scans) + b, return_index=True)
        self._scores, self._given = (
            csr_array((values, (a[first], b[first])), (len(scans), len(scans)))
            for values in (np.tile(scores, 2)[first], np.ones(len(first)))
        )
        scored = self._given.sum(axis=1) > 0
        self._rows = {scan: row for scan, row in self._rows.items() if scored[row]}
        self._seen = np.unique(scores)
        self._levels = np.linspace(-1, 1, len(self._seen))

    def template(self, scan: str, face: Face | str) -> Template:
        return Template(np.array([self._row(scan)]), 0.5, self.model_id)

    def fuse(self, templates: Sequence[Template]) -> Template:
        return Template(np.concatenate([t.vector for t in templates]), 0.5, self.model_id)

    def stack(self, templates: Sequence[Template | None]) -> csr_array:
        rows = [t.vector if t else np.zeros(0, int) for t in templates]
        ends = np.cumsum([0, *map(len, rows)])
        shape = len(rows), self._scores.shape[0]
        return csr_array((np.ones(ends[-1]), np.concatenate(rows), ends), shape)

    def scores(self, first: csr_array, second: csr_array) -> Array:
        total, count = ((first @ m @ second.T).toarray() for m in (self._scores, self._given))
        whole = (count > 0) & (count == np.outer(first.sum(axis=1), second.sum(axis=1)))
        return total / np.where(whole, count, np.nan)

    def levels(self, scores: Array) -> Array:
        """The scores spread evenly from −1 to 1, in their order: the scale on which we count."""
        return np.where(np.isnan(scores), np.nan, np.interp(scores, self._seen, self._levels))

    def from_levels(self, levels: Array) -> Array:
        return np.interp(levels, self._levels, self._seen)


def _number(path: Path, line: int, text: str) -> float:
    try:
        return float(text.replace(",", ".") or "nan")
    except ValueError:
        raise NasionError(f"{path}, line {line}: {text[:40]!r} is not a number.") from None


def _read_npz(path: Path, matrix: str, *lists: str) -> list[Any]:
    """A matrix of numbers, then the names of its rows and perhaps of its columns."""
    try:
        with np.load(path) as file:
            check_bytes(sum(i.file_size for i in file.zip.infolist()), _MOST_NPZ_BYTES, str(path))
            numbers, names = file[matrix].astype(float), [file[n].astype(str) for n in lists]
    except NasionError:
        raise
    except Exception as error:  # A zip, a header or a pickled array may each be at fault.
        raise NasionError(
            f"Cannot read {path} ({error}). Write it with numpy.savez, giving {matrix} as numbers "
            f"and {' and '.join(lists)} as strings."
        ) from None
    if numbers.ndim != 2 or any(
        n.shape != (k,) for n, k in zip(names, numbers.shape, strict=False)
    ):
        raise NasionError(
            f"{path}: {matrix} has shape {numbers.shape}, unlike {' × '.join(lists)}."
        )
    return [numbers, *(n.tolist() for n in names)]
