"""A served gallery, with `Gallery`'s own methods, results and errors."""

import io
import json
import math
import os
import re
import ssl
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx
import msgspec

from nasion.errors import MixtureError, NasionError, NoFaceError
from nasion.gallery import (
    ConflictError,
    Enrolment,
    Identification,
    LogEntry,
    MixedEnrolmentError,
    NotEnrolledError,
    Page,
    Person,
    StorageError,
    StoredScan,
    Token,
)
from nasion.gallery.names import clean_name

if TYPE_CHECKING:
    from nasion.gallery.matching import Verification
    from nasion.scans import Scan

    One = Scan | str | os.PathLike[str]
    Scans = One | Iterable[One]

_TRIES_WHEN_BUSY = 4
_CAMERA_SUFFIXES = (".json", ".yaml", ".yml")


class AccessError(NasionError):
    """The token is wrong or revoked, or its role does not allow the call."""

    reason = "access"


class Client:
    """Calls `nasion serve`. Threads may share one.

    Scans may be `Scan`s, or paths, which are uploaded as they are. Unlike `Gallery`, it goes on
    past a scan that it cannot use, and gives its position in `left_out`. What the token's role may
    not see is NaN or empty. A server that is busy or out of reach raises `StorageError`.

    Args:
        certificate: A PEM file to trust, for a server that the system's authorities do not know.
    """

    def __init__(
        self, url: str, token: str, *, certificate: str | Path | None = None, timeout_s: float = 120
    ) -> None:
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise AccessError("A token is printable ASCII with no spaces; copy it again.")
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=certificate),
                timeout=timeout_s,
                trust_env=False,  # Faces do not go by way of a proxy that the caller never named.
            )
        except httpx.InvalidURL as error:
            raise NasionError(f"The server's address is no URL ({error}).") from None
        except OSError as error:
            raise NasionError(f"{certificate}: {error.strerror}; give a PEM file.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    # Faces

    def enroll(
        self, name: str, scans: "Scans", *, replace: bool = False, force: bool = False
    ) -> Enrolment:
        answer = self._upload("enroll", scans, name=name, replace=replace, force=force)
        return msgspec.convert(answer, Enrolment)

    def identify(self, probe: "Scans", top: int = 5) -> Identification:
        answer = self._upload("identify", probe, top=top)
        return msgspec.convert({"candidates": [], "quality": math.nan} | answer, Identification)

    def verify(self, name: str, probe: "Scans") -> "Verification":
        from nasion.gallery.matching import Verification

        unseen = dict.fromkeys(("score", "threshold", "false_match_probability"), math.nan)
        return msgspec.convert(unseen | self._upload("verify", probe, name=name), Verification)

    # People

    def names(self) -> list[str]:
        return sorted(person.name for person in self.people())

    def people(self) -> list[Person]:
        return self.find_people().people

    def find_people(
        self, search: str = "", *, order: str = "name", offset: int = 0, limit: int | None = None
    ) -> Page:
        query = _given(contains=search, order=order, offset=offset, limit=limit)
        return msgspec.convert(self._call("GET", "people", params=query), Page)

    def person(self, name: str) -> Person:
        return msgspec.convert(self._call("GET", _path("people", name)), Person)

    def update(
        self,
        name: str,
        *,
        outside_id: str | EllipsisType | None = ...,
        expires: date | EllipsisType | None = ...,
        new_name: str | None = None,
        force: bool = False,
    ) -> Person:
        details = {"outside_id": outside_id, "expires": expires}
        body = {k: v if v is None else str(v) for k, v in details.items() if v is not ...}
        self._call("PATCH", _path("people", name), json=body | _given(name=new_name, force=force))
        return self.person(new_name or name)

    def rename(self, name: str, new_name: str, *, force: bool = False) -> None:
        self.update(name, new_name=new_name, force=force)

    def merge(self, name: str, *, into: str, force: bool = False) -> Enrolment:
        body = {"name": name, "into": into, "force": force}
        return msgspec.convert(self._call("POST", "merge", json=body), Enrolment)

    def remove(self, name: str) -> None:
        self._call("DELETE", _path("people", name))

    def scans(self, name: str) -> list[StoredScan]:
        return msgspec.convert(self._call("GET", "scans", params={"name": name}), list[StoredScan])

    def remove_scan(self, name: str, scan_id: int) -> None:
        self._call("DELETE", f"scans/{scan_id:d}", params={"name": name})

    # Tokens and the audit log

    def create_token(self, name: str, role: str) -> str:
        return self._call("POST", "tokens", json={"name": name, "role": role})["secret"]

    def revoke_token(self, name: str) -> None:
        self._call("DELETE", _path("tokens", name))

    def tokens(self) -> list[Token]:
        return msgspec.convert(self._call("GET", "tokens"), list[Token])

    def log(
        self,
        name: str | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
    ) -> Iterator[LogEntry]:
        while True:
            start, end = (at and at.astimezone().isoformat() for at in (since, until))
            query = _given(name=name, since=start, until=end, newest_first=newest_first)
            answer = self._call("GET", "log", params=query)
            yield from (entries := msgspec.convert(answer["entries"], list[LogEntry]))
            if not answer["more"]:
                return
            if newest_first:
                until = entries[-1].at
            else:
                since = entries[-1].at + timedelta(microseconds=1)

    def log_days(self) -> int:
        return self._call("GET", "log/retention")["days"]

    def keep_log(self, days: int) -> None:
        self._call("PUT", "log/retention", json={"days": days})

    def _upload(self, route: str, scans: "Scans", **fields: Any) -> dict[str, Any]:
        several = isinstance(scans, Iterable) and not isinstance(scans, str)
        given: Any = scans if several else [scans]
        given = list(given)
        paths = {n: Path(s) for n, s in enumerate(given) if isinstance(s, str | os.PathLike)}
        files = [(n, file) for n, scan in enumerate(given) for file in _files(scan, n)]
        if not any(path.suffix.lower() in _CAMERA_SUFFIXES for path in paths.values()):
            cameras = {camera: n for n, path in paths.items() for camera in _cameras_beside(path)}
            files += [(n, file) for camera, n in cameras.items() for file in _files(camera, n)]
        if not files:
            raise NasionError("There are no scans; give at least one.")
        answer = self._call("POST", route, data=fields, files=[("scan", f) for _, f in files])
        left_out = {files[unused["position"]][0] for unused in answer.get("unused", ())}
        return answer | {"left_out": sorted(left_out)}

    def _call(self, method: str, path: str, **request: Any) -> Any:
        for tries_left in reversed(range(_TRIES_WHEN_BUSY)):
            try:
                response = self._http.request(method, path, **request)
            except httpx.TransportError as error:
                raise StorageError(f"Cannot reach {self._http.base_url} ({error}).") from error
            if response.status_code != 429 or not tries_left:  # A 429 did nothing.
                break
            time.sleep(1)
        if not response.is_success:
            raise _error(response)
        return response.json() if response.content else None


def _error(response: httpx.Response) -> NasionError:
    status = response.status_code
    problem = response.json() if response.headers.get("content-type") == "application/json" else {}
    detail, reason = problem.get("detail", f"The server answered {status}."), problem.get("reason")
    if reason == "mixture":
        return (MixedEnrolmentError if status == 409 else MixtureError)(detail)
    if status == 429 or status >= 500:
        return StorageError(detail, "busy" if status == 429 else reason or "unusable")
    kinds = {401: AccessError, 403: AccessError, 409: ConflictError}
    kind = NotEnrolledError if reason == "not_enrolled" else kinds.get(status, NasionError)
    return (NoFaceError if problem.get("no_face") else kind)(detail, reason)


def _given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _path(folder: str, name: str) -> str:
    return f"{folder}/{quote(clean_name(name), safe='')}"


def _cameras_beside(path: Path) -> list[Path]:
    """The calibration files in a frame's folder that `read_scan` would look at."""
    from nasion.scans.cameras.camera import NAMES_BESIDE
    from nasion.scans.reading import CALIBRATED_SUFFIXES

    if path.suffix.lower() not in CALIBRATED_SUFFIXES:
        return []
    return [*filter(Path.is_file, (path.with_name(n.format(path.stem)) for n in NAMES_BESIDE))]


def _files(scan: "One", position: int) -> list[tuple[str, bytes]]:
    """The names and contents of the files that carry one scan."""
    if isinstance(scan, str | os.PathLike):
        try:
            return [(Path(scan).name, Path(scan).read_bytes())]
        except OSError as error:
            raise NasionError(f"{scan}: {error.strerror}; check the path.", "unreadable") from None
    import numpy as np

    from nasion.scans import Scan

    if not isinstance(scan, Scan):
        raise NasionError(f"Expected a Scan or a path, not {type(scan).__name__}.")
    stem, values = f"scan-{position + 1}", scan.values * np.float32(scan.unit_mm or 1)
    if scan.triangles is not None:
        import trimesh

        mesh: Any = trimesh.Trimesh(values, scan.triangles, process=False)
        return [(f"{stem}.ply", mesh.export(file_type="ply"))]
    np.save(array := io.BytesIO(), values)
    if scan.camera is None:
        return [(f"{stem}.npy", array.getvalue())]
    camera = replace(scan.camera, depth_unit_mm=1, along_ray=False)  # As the values now are.
    return [
        (f"{stem}.npy", array.getvalue()),
        (f"{stem}.json", json.dumps(asdict(camera)).encode()),
    ]
