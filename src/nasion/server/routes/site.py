"""The routes about the server itself, its tokens and its audit log."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BeforeValidator

from nasion.gallery import Gallery, Token, csv_lines
from nasion.scans import SCAN_SUFFIXES, Camera
from nasion.server.access import CurrentCaller
from nasion.server.routes.people import NamePath
from nasion.server.schemas import About, Entries, NewToken, Retention, Secret
from nasion.server.settings import Settings
from nasion.server.uploads import CAMERA_REASONS, CAMERA_SUFFIXES

_BATCH = 1000

Moment = Annotated[AwareDatetime, BeforeValidator(datetime.fromisoformat)]  # Never a bare number.
Whose = Annotated[str | None, Query(min_length=1, description="Only entries about this person.")]


class SiteRoutes:
    def __init__(self, gallery: Gallery, settings: Settings) -> None:
        self._gallery, self._settings = gallery, settings

    def about(self, caller: CurrentCaller) -> About:
        """The token's role, the model, and what the server accepts."""
        return About(
            role=caller.role,
            actor=caller.actor,
            model=self._gallery.recognizer.name,
            false_match_rate=self._gallery.recognizer.false_match_rate,
            cameras=list(Camera.presets()),
            has_default_camera=self._settings.camera is not None,
            suffixes=list(SCAN_SUFFIXES),
            camera_suffixes=list(CAMERA_SUFFIXES),
            camera_reasons=list(CAMERA_REASONS),
            max_upload_mb=self._settings.max_upload_mb,
        )

    def tokens(self) -> list[Token]:
        """The named tokens, without their secrets."""
        return self._gallery.tokens()

    def create_token(self, body: NewToken) -> Secret:
        """Make a named token. It works at once."""
        return Secret(secret=self._gallery.create_token(body.name, body.role))

    def revoke_token(self, name: NamePath) -> None:
        """Stop a named token from working, at once."""
        self._gallery.revoke_token(name)

    def log(
        self,
        name: Whose = None,
        since: Moment | None = None,
        until: Moment | None = None,
        newest_first: bool = False,
        limit: Annotated[int, Query(ge=1, le=_BATCH)] = _BATCH,
    ) -> Entries:
        """The audit log, from `since` to just before `until`."""
        log = self._gallery.log(name, since=since, until=until, newest_first=newest_first)
        entries = list(islice(log, limit + 1))
        return Entries(entries=entries[:limit], more=len(entries) > limit)

    def log_csv(
        self,
        name: Whose = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> StreamingResponse:
        """The audit log as CSV, for a spreadsheet."""
        lines = csv_lines(self._gallery.log(name, since=since, until=until))

        def batches() -> Iterator[str]:
            while batch := "".join(islice(lines, _BATCH)):
                yield batch

        headers = {"Content-Disposition": 'attachment; filename="nasion-log.csv"'}
        return StreamingResponse(batches(), media_type="text/csv", headers=headers)

    def log_days(self) -> Retention:
        """How long the log keeps an entry."""
        return Retention(days=self._gallery.log_days())

    def keep_log(self, body: Retention) -> None:
        """Set how long the log keeps an entry, and erase what is older."""
        self._gallery.keep_log(body.days)
