"""Exact search that holds a quarter of the bytes in memory.

Templates crowd around one direction, so each is kept as its offset r from a centre c: the exact
c·r, and int8 codes with a scale, r ≈ r̂. The query's offset s is kept as int16, s ≈ ŝ. Up to a
constant the score is c·r + s·r, and |s·r − ŝ·r̂| ≤ ‖s‖ ‖r − r̂‖ + ‖r̂‖ ‖s − ŝ‖ =: ε, where ‖r‖ ≤ 2.
So the true best k all lie within 2ε of the k-th best rough score, and only those few are scored
again from their stored float32.
"""

import numpy as np

from nasion.arrays import Array
from nasion.gallery.storage.tables import Moment, Record, Tables
from nasion.geometry.jit import kernel
from nasion.recognition import Template

_QUERY_SCALE = 16383
_ROUNDING = 1e-5
_SAMPLE_STEP = 64
_MOST_OPENED = 2048  # People whose stored templates stay in memory until the gallery changes.


class Index:
    """The searchable people, kept in step with the tables. Use it in the read lane."""

    def __init__(self, dimension: int) -> None:
        self.size = 0
        self._moment = Moment()
        self._people = np.zeros(0, np.int64)
        self._centre = np.zeros(dimension, np.float32)
        self._along = np.zeros(0, np.float32)
        self._scales = np.zeros(0, np.float32)
        self._codes = np.zeros((0, dimension), np.int8)
        self._worst_error = 0.0
        self._opened: dict[int, tuple[Record, Template]] = {}

    def search(self, tables: Tables, query: Array, top: int) -> list[tuple[Record, Template]]:
        """The best-scoring people and their templates; of equal scores, the first enrolled."""
        self.catch_up(tables)
        people = sorted(self._shortlist(query, top).tolist())
        if len(self._opened) > _MOST_OPENED:
            self._opened.clear()
        if unread := [person for person in people if person not in self._opened]:
            self._opened.update((hit[0].key, hit) for hit in tables.fused(unread))
        found = [self._opened[person] for person in people if person in self._opened]
        if not found:
            return []
        scores = np.array([fused.vector for _, fused in found]) @ query.astype(np.float64)
        return [found[k] for k in np.argsort(-scores, kind="stable")[:top].tolist()]

    def catch_up(self, tables: Tables) -> None:
        """Take in what any process has changed since the last call, and only that."""
        if tables.moment == self._moment:
            return
        self._opened.clear()
        if not tables.follows(self._moment):
            self._moment = Moment()
        if since := self._moment.revision:
            self._discard(np.array(tables.removals_since(since) + tables.rewritten_since(since)))
        else:
            self.size = 0
            self._reserve(tables.count())
        for people, vectors in tables.vectors_since(since):
            self._append(people, vectors)
        self._moment = tables.moment

    def _shortlist(self, query: Array, top: int) -> Array:
        if self.size <= top:
            return self._people[: self.size].copy()
        offset = query - self._centre
        coded = np.rint(offset * _QUERY_SCALE).astype(np.int16)
        query_error = np.linalg.norm(offset - coded / _QUERY_SCALE)
        error = np.linalg.norm(offset) * self._worst_error + (2 + self._worst_error) * query_error
        margin = 2 * float(error + _ROUNDING)
        scores = rough_scores(self._codes[: self.size], self._scales, self._along, coded)
        # The k-th best of a sample is a floor for that of all, and far quicker to find.
        sample = scores[::_SAMPLE_STEP] if self.size > top * _SAMPLE_STEP else scores
        rows = np.flatnonzero(scores >= np.partition(sample, -top)[-top] - margin)
        scores = scores[rows]
        return self._people[rows[scores >= np.partition(scores, -top)[-top] - margin]]

    def _append(self, people: Array, vectors: Array) -> None:
        if self.size == 0 and len(people):
            self._centre = vectors.mean(axis=0)
        offsets = vectors - self._centre
        scales = np.abs(offsets).max(axis=1, keepdims=True, initial=1e-9) / 127
        codes = np.rint(offsets / scales)
        errors = np.linalg.norm(offsets - codes * scales, axis=1)
        self._worst_error = float(errors.max(initial=self._worst_error))
        rows = slice(self.size, self.size + len(people))
        self._reserve(rows.stop)
        self._people[rows], self._along[rows] = people, offsets @ self._centre
        self._scales[rows], self._codes[rows] = scales[:, 0] / _QUERY_SCALE, codes
        self.size = rows.stop

    def _discard(self, people: Array) -> None:
        for row in np.flatnonzero(np.isin(self._people[: self.size], people))[::-1]:
            self.size -= 1
            for column in (self._people, self._along, self._scales, self._codes):
                column[row] = column[self.size]
                column[self.size] = 0

    def _reserve(self, rows: int) -> None:
        if rows > len(self._people):
            for column in (self._people, self._along, self._scales, self._codes):
                # In place, so that the codes are never in memory twice; no view outlives a call.
                column.resize((rows + rows // 16, *column.shape[1:]), refcheck=False)


@kernel
def rough_scores(codes: Array, scales: Array, along: Array, query: Array) -> Array:
    """along[i] + scales[i] * (codes[i] · query), for (N, D) int8 codes and a (D,) int16 query."""
    scores = np.empty(len(codes), np.float32)
    for row in range(len(codes)):
        total = np.int32(0)
        for column in range(len(query)):
            # Narrowed at each step, or numba would widen the sum to 64 bits and halve the speed.
            total = np.int32(total + np.int32(codes[row, column]) * np.int32(query[column]))
        scores[row] = along[row] + np.float32(total) * scales[row]
    return scores
