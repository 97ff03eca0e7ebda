"""The routes about enrolled people and their scans."""

from typing import Annotated, Literal

from fastapi import Path, Query

from nasion.gallery import Enrolment, Gallery, Person, StoredScan
from nasion.gallery.names import MAX_NAME_LENGTH
from nasion.server.access import CurrentCaller
from nasion.server.schemas import Change, Merging, People, Surface
from nasion.server.views import face_surface

NamePath = Annotated[str, Path(min_length=1, max_length=MAX_NAME_LENGTH, examples=["Ada"])]
NameQuery = Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH, examples=["Ada"])]


class PeopleRoutes:
    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery

    def list_people(
        self,
        contains: Annotated[
            str, Query(description="Words of a name or an outside ID; accents do not matter.")
        ] = "",
        order: Literal["name", "newest", "expiry"] = "name",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1)] = 10_000_000,
    ) -> People:
        """List or search the people."""
        return People(
            **vars(self._gallery.find_people(contains, order=order, offset=offset, limit=limit))
        )

    def person(self, name: NamePath) -> Person:
        """One person."""
        return self._gallery.person(name)

    def change(self, caller: CurrentCaller, name: NamePath, body: Change) -> None:
        """Set a person's name, outside ID or expiry date. If refused, it changes nothing."""
        if body.force:
            caller.require("administer", "Overriding a check")
        details = body.model_dump(include={"outside_id", "expires"}, exclude_unset=True)
        self._gallery.update(name, **details, new_name=body.name, force=body.force)

    def remove(self, name: NamePath) -> None:
        """Erase a person's name, scans and templates."""
        self._gallery.remove(name)

    def merge(self, body: Merging) -> Enrolment:
        """Move a person's scans and log entries to another, and drop the first name."""
        return self._gallery.merge(body.name, into=body.into, force=body.force)

    def scans(self, name: NameQuery) -> list[StoredScan]:
        """A person's scans, the oldest first."""
        return self._gallery.scans(name)

    def scan_surface(self, scan_id: int, name: NameQuery) -> Surface:
        """The face in one of a person's scans, to draw."""
        return face_surface(self._gallery.face(name, scan_id))

    def remove_scan(self, scan_id: int, name: NameQuery) -> None:
        """Erase one of a person's scans, unless it is their last."""
        self._gallery.remove_scan(name, scan_id)
