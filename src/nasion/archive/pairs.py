"""The matching pairs among many templates, found in bounded memory."""

import numpy as np

from nasion.arrays import Array
from nasion.recognition import Decision, Stack

MOST_PER_TEMPLATE = 16

_ROWS, _COLUMNS = 512, 4096  # Of a tile of scores.
_DENSE = 0.05  # From this share of a tile, judging all of it costs less than picking pairs out.
_ROUNDING = 1e-5


def matching_pairs(decision: Decision, stack: Stack, searched: int, first_new: int = 0) -> Array:
    """(P, 2) rows i > j that match, for each i from `first_new` on.

    Only a row's `MOST_PER_TEMPLATE` strongest pairs are kept, so that a person with thousands of
    scans costs no more than others. The result is that of comparing every pair, since no pair
    matches below `Decision.least_scores`.
    """
    floors = (decision.least_scores(stack, searched) - _ROUNDING).astype(np.float32)
    found = [np.zeros((0, 2), int)]
    for top in range(first_new, len(stack), _ROWS):
        rows = slice(top, min(top + _ROWS, len(stack)))
        tiles = [
            _tile(
                decision,
                stack,
                floors,
                searched,
                rows,
                slice(left, min(left + _COLUMNS, rows.stop)),
            )
            for left in range(0, rows.stop, _COLUMNS)
        ]
        i, j, deviates = (np.concatenate(parts) for parts in zip(*tiles, strict=True))
        order = np.lexsort((j, deviates, i))
        rank = np.arange(len(order)) - np.searchsorted(i[order], i[order])
        found.append(np.c_[i, j][order[rank < MOST_PER_TEMPLATE]])
    return np.concatenate(found)


def _tile(
    decision: Decision, stack: Stack, floors: Array, searched: int, rows: slice, columns: slice
) -> tuple[Array, Array, Array]:
    """The rows, columns and deviates of a tile's matches below the diagonal."""
    first, second = stack[rows], stack[columns]
    scores = first.vectors @ second.vectors.T
    possible = (scores >= floors[rows, None]) & (scores >= floors[columns])
    if columns.stop > rows.start:
        possible &= np.tri(len(first), len(second), rows.start - columns.start - 1, dtype=bool)
    if np.count_nonzero(possible) < _DENSE * possible.size:
        i, j = np.divmod(np.flatnonzero(possible), len(second))
        results = decision.compare_pairs(first[i], second[j], searched)
        match = results.match
        i, j, deviates = i[match], j[match], results.deviate[match]
    else:
        results = decision.compare_all(first, second, searched)
        table = np.where(results.match & possible, results.deviate, np.inf)
        last = min(MOST_PER_TEMPLATE, len(second)) - 1
        i, j = np.nonzero((table <= np.partition(table, last)[:, last, None]) & (table < np.inf))
        deviates = table[i, j]
    return i + rows.start, j + columns.start, deviates
