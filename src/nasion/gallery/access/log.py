"""The audit log: who did what to whom, and when.

A change is logged in its own transaction. A query's entry waits in memory for a moment, so that
many share one commit and no answer waits for the disk.
"""

import csv
import getpass
import io
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

from nasion.errors import NasionError
from nasion.files import spreadsheet_text
from nasion.gallery.errors import StorageError
from nasion.gallery.storage.forking import reset_in_child
from nasion.gallery.storage.store import Store
from nasion.gallery.storage.tables import BATCH_ROWS, NOBODY, Moment, Tables

FLUSH_AFTER_S = 1.0
MOST_DAYS = 36_500

_LOCK_WAIT_S = 2.0
_MOST_WAITING = 100_000
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_actor: ContextVar[str] = ContextVar("actor", default="")
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LogEntry:
    """One event.

    Attributes:
        actor: "user:" and the local user's name, or whoever `acting_as` named.
        action: Such as "enrolled", "identified", "unknown", "removed" or "exported".
        name, outside_id: The person's, as they are now; None if it was nobody, or they are gone.
        removed: It was about a person who has been removed.
        detail: Counts and the like, and never a person's name.
    """

    at: datetime
    actor: str
    action: str
    name: str | None
    outside_id: str | None
    removed: bool
    detail: str


class _Row(NamedTuple):
    at_us: int
    actor: str
    action: str
    person: int | None
    detail: str


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    """Log what this thread or task does inside the block under that actor, such as "token:door"."""
    earlier = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(earlier)


def note(tables: Tables, action: str, person: int | None = None, detail: str = "") -> None:
    """Log a change, as part of its transaction."""
    _write(tables, [_row(action, person, detail)])


def keep_for(tables: Tables, days: int) -> None:
    """Set the retention time, and erase what is past it."""
    if not 0 <= days <= MOST_DAYS:
        raise NasionError(f"The log can be kept for 0 to {MOST_DAYS} days, not {days}.")
    tables.run("UPDATE nasion_gallery SET log_days = ?", days)
    tables.log_days = days
    note(tables, "retention_set", detail=f"{days} days")


def reassign(tables: Tables, person: int, into: int) -> None:
    tables.run("UPDATE nasion_log SET person = ? WHERE person = ?", into, person)


def read_log(
    store: Store,
    person: int | None,
    since: datetime | None,
    until: datetime | None,
    newest_first: bool,
) -> Iterator[LogEntry]:
    """The entries in [since, until), read a batch at a time."""
    start_us, end_us = _microseconds(since, 0), _microseconds(until, 1 << 62)
    past, order = ("<", "DESC") if newest_first else (">", "ASC")
    last = (end_us if newest_first else start_us, 0)
    whose, owner = ("", ()) if person is None else ("AND person = ?", (person,))
    while True:
        with store.transaction() as tables:
            rows = tables.run(
                "SELECT at_us, id, actor, action, person, detail FROM nasion_log"
                f" WHERE (at_us, id) {past} (?, ?) {whose}"
                f" ORDER BY at_us {order}, id {order} LIMIT {BATCH_ROWS}",
                *last,
                *owner,
            )
            people = {r.key: r for r in tables.records_of([*{row[4] for row in rows if row[4]}])}
            kept_from_us = max(start_us, _cutoff_us(tables))
        for at_us, _, actor, action, key, detail in rows:
            if kept_from_us <= at_us < end_us:
                own = people.get(key)
                name, outside_id = (own.name, own.outside_id) if own else (None, None)
                at, removed = _EPOCH + at_us * _MICROSECOND, key is not None and own is None
                yield LogEntry(at, actor, action, name, outside_id, removed, detail)
        if len(rows) < BATCH_ROWS or not start_us <= rows[-1][0] < end_us:
            return
        last = rows[-1][:2]


def csv_lines(entries: Iterable[LogEntry]) -> Iterator[str]:
    """The entries as CSV for a spreadsheet: with a byte order mark, and no cell that runs."""

    def line(cells: Iterable[object]) -> str:
        texts = (spreadsheet_text("" if cell is None else str(cell)) for cell in cells)
        csv.writer(text := io.StringIO()).writerow(texts)
        return text.getvalue()

    yield "\ufeff" + line(column.name for column in fields(LogEntry))
    for entry in entries:
        yield line((vars(entry) | {"at": entry.at.isoformat(timespec="seconds")}).values())


class QueryLog:
    """The entries of queries, on their way to the gallery. A read-only gallery gets none."""

    _waiting: list[tuple[Moment, _Row]]
    _timer: threading.Timer | None

    def __init__(self, store: Store) -> None:
        self._store, self._warned = store, False
        reset_in_child(self, QueryLog._start)

    def note(self, tables: Tables, action: str, person: int | None, detail: str = "") -> None:
        """Log what a query made of these tables, whose transaction may have ended."""
        if tables.log_days:
            self._add([(tables.moment, _row(action, person, detail))])

    def flush(self, *, last: bool = False) -> None:
        """Write the entries that wait. If the gallery is busy, and not closing, they wait on."""
        with self._flushing:
            with self._lock:
                waiting, self._waiting = self._waiting, []
                if self._timer:
                    self._timer.cancel()
                self._timer = None
            if not waiting:
                return
            try:
                with self._store.transaction("write", _LOCK_WAIT_S) as tables:
                    # In a gallery that was swapped meanwhile, a key may be somebody else's.
                    same = cache(tables.follows)
                    rows = [row if same(moment) else _nameless(row) for moment, row in waiting]
                    _write(tables, rows)
            except StorageError as error:
                if error.reason == "busy" and not last and threading.main_thread().is_alive():
                    self._add(waiting)
                elif not (error.reason == "read_only" and self._warned):
                    self._warned = error.reason == "read_only"
                    _logger.warning("Some queries are missing from the audit log. %s", error)

    def _add(self, entries: list[tuple[Moment, _Row]]) -> None:
        with self._lock:
            self._waiting += entries[: _MOST_WAITING - len(self._waiting)]
            if self._timer is None:
                self._timer = threading.Timer(FLUSH_AFTER_S, self.flush)
                self._timer.daemon = False  # A program that never closes the gallery waits for it.
                self._timer.start()

    def _start(self) -> None:
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._waiting, self._timer = [], None


def _row(action: str, person: int | None, detail: str) -> _Row:
    return _Row(time.time_ns() // 1000, _actor.get() or _local_user(), action, person, detail)


def _nameless(row: _Row) -> _Row:
    return row._replace(person=row.person and NOBODY)


def _write(tables: Tables, rows: Iterable[_Row]) -> None:
    for row in rows:
        tables.run(
            "INSERT INTO nasion_log (at_us, actor, action, person, detail) VALUES (?, ?, ?, ?, ?)",
            *row,
        )
    tables.run("DELETE FROM nasion_log WHERE at_us < ?", _cutoff_us(tables))


def _cutoff_us(tables: Tables) -> int:
    return time.time_ns() // 1000 - tables.log_days * 86_400_000_000 if tables.log_days else 1 << 62


def _microseconds(moment: datetime | None, default: int) -> int:
    if moment is None:
        return default
    return ((moment if moment.tzinfo else moment.astimezone()) - _EPOCH) // _MICROSECOND


@cache
def _local_user() -> str:
    try:
        return f"user:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return "user:?"
