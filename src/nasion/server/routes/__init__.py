"""The routes that need a token. Each handler is plain blocking code, and runs on a thread."""

from concurrent.futures import Executor
from typing import Any

from fastapi import APIRouter

from nasion.gallery import Gallery
from nasion.server.metrics import Metrics
from nasion.server.problems import PROBLEMS
from nasion.server.routes.faces import FaceRoutes
from nasion.server.routes.people import PeopleRoutes
from nasion.server.routes.site import SiteRoutes
from nasion.server.schemas import Problem
from nasion.server.settings import Settings
from nasion.server.workers import on


def make_router(
    gallery: Gallery, settings: Settings, metrics: Metrics, workers: Executor, clerks: Executor
) -> APIRouter:
    """Scans go to the workers, and the rest to the clerks, so a list never waits for a scan."""
    router, tags = APIRouter(), {FaceRoutes: "faces", PeopleRoutes: "people", SiteRoutes: "site"}

    def add(
        method: str, path: str, handler: Any, *also: int, status: int = 200, csv: bool = False
    ) -> None:
        codes = sorted((400, 401, 403, 408, 413, 422, 429, 503, *also))
        tag = tags[type(handler.__self__)]
        responses: dict[int | str, Any] = {200: {"content": {"text/csv": {}}}} if csv else {}
        responses.update(
            (code, {"model": Problem, "description": PROBLEMS[code]}) for code in codes
        )
        router.add_api_route(
            path,
            on(workers if tag == "faces" else clerks, handler),
            methods=[method],
            status_code=status,
            operation_id=handler.__name__,
            response_model_exclude_unset=True,
            responses=responses,
            tags=[tag],
        )

    faces = FaceRoutes(gallery, settings, metrics)
    add("POST", "/enroll", faces.enroll, 409)
    add("POST", "/identify", faces.identify)
    add("POST", "/verify", faces.verify, 404)
    add("POST", "/compare", faces.compare)
    add("POST", "/inspect", faces.inspect)

    people = PeopleRoutes(gallery)
    add("GET", "/people", people.list_people)
    add("GET", "/people/{name:path}", people.person, 404)
    add("PATCH", "/people/{name:path}", people.change, 404, 409, status=204)
    add("DELETE", "/people/{name:path}", people.remove, 404, status=204)
    add("POST", "/merge", people.merge, 404, 409)
    add("GET", "/scans", people.scans, 404)
    add("GET", "/scans/{scan_id}", people.scan_surface, 404)
    add("DELETE", "/scans/{scan_id}", people.remove_scan, 404, 409, status=204)

    site = SiteRoutes(gallery, settings)
    add("GET", "/about", site.about)
    add("GET", "/tokens", site.tokens)
    add("POST", "/tokens", site.create_token, 409)
    add("DELETE", "/tokens/{name:path}", site.revoke_token, 404, status=204)
    add("GET", "/log", site.log, 404)
    add("GET", "/log.csv", site.log_csv, 404, csv=True)
    add("GET", "/log/retention", site.log_days)
    add("PUT", "/log/retention", site.keep_log, status=204)
    return router
