"""Search and sort people by name.

It is done in memory, since an index in the file would keep pieces of a removed person's name.
"""

from bisect import bisect_left, insort
from collections.abc import Callable
from typing import Any

from nasion.errors import NasionError
from nasion.gallery.names import plain
from nasion.gallery.storage.tables import Moment, Record, Tables

_Entry = tuple[str, Record]  # First the plain name and ID, which are searched and sorted.

ORDERS: dict[str, Callable[[_Entry], Any] | None] = {
    "name": None,
    "newest": lambda entry: -(entry[1].enrolled_at << 40 | entry[1].key),
    "expiry": lambda entry: entry[1].expires or "never",
}
_FEW_CHANGES = 1000


class Directory:
    """Everybody's name and outside ID, kept in step with the tables. Use it in the read lane."""

    _moment: Moment
    _entries: dict[int, _Entry]
    _sorted: list[_Entry]
    _holders: dict[str, Record]

    def __init__(self) -> None:
        self._clear()

    def find(self, tables: Tables, search: str, order: str) -> list[_Entry]:
        """The people whose name or outside ID holds every word of the search."""
        if order not in ORDERS:
            raise NasionError(f"People are ordered by {', '.join(ORDERS)}, not {order!r}.")
        self._catch_up(tables)
        found = self._sorted
        for word in sorted(set(plain(search).split()), key=len, reverse=True):
            found = [entry for entry in found if word in entry[0]]
        return sorted(found, key=key) if (key := ORDERS[order]) else found.copy()

    def holder(self, tables: Tables, outside_id: str) -> Record | None:
        """Whoever has this outside ID."""
        self._catch_up(tables)
        return self._holders.get(outside_id)

    def _catch_up(self, tables: Tables) -> None:
        if tables.moment == self._moment:
            return
        changes = tables.moment.revision - self._moment.revision
        if changes > _FEW_CHANGES or not tables.follows(self._moment):
            self._clear()
        since = self._moment.revision
        records = tables.records(since)
        for key in [*tables.removals_since(since), *(r.key for r in records)] if since else ():
            if entry := self._entries.pop(key, None):
                del self._sorted[bisect_left(self._sorted, entry)]
                self._holders.pop(entry[1].outside_id or "", None)
        for record in records:
            entry = f"{plain(record.name)}\0{plain(record.outside_id or '')}", record
            self._entries[record.key] = entry
            if record.outside_id:
                self._holders[record.outside_id] = record
            if since:
                insort(self._sorted, entry)
        if not since:
            self._sorted = sorted(self._entries.values())
        self._moment = tables.moment

    def _clear(self) -> None:
        self._moment, self._entries, self._sorted, self._holders = Moment(), {}, [], {}
