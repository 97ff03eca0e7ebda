"""The service, put together."""

import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from nasion.errors import NasionError, NoFaceError
from nasion.gallery import ConflictError, Gallery, NotEnrolledError, StorageError
from nasion.server.gate import Gate
from nasion.server.metrics import Metrics
from nasion.server.routes import PROBLEMS, Routes
from nasion.server.schemas import Problem
from nasion.server.settings import Settings

PAGE = Path(__file__).parent / "page"

_STATUS = {NotEnrolledError: 404, ConflictError: 409, StorageError: 503}
_OTHER_METHODS = ["GET", "HEAD", "POST", "PUT", "OPTIONS", "TRACE", "QUERY"]
_log = logging.getLogger(__name__)


def create_app(gallery: Gallery, settings: Settings) -> FastAPI:
    """An ASGI application around an open gallery, which the caller closes."""
    gallery.prepare()
    metrics, workers = Metrics(), ThreadPoolExecutor(settings.workers)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with workers:
            yield

    app = FastAPIOffline(
        title="Nasion",
        summary="Recognise people from the 3D shape of their face.",
        version=version("nasion"),
        redoc_url=None,
        static_url="/docs-assets",
        redirect_slashes=False,
        lifespan=lifespan,
        # FastAPI's own telemetry would hand URLs and bodies, so names, to any exporter.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={NasionError: _refuse, RequestValidationError: _refuse_fields},
    )
    app.add_middleware(Gate, settings=settings, metrics=metrics)
    documented_token = [Security(HTTPBearer(auto_error=False))]  # The gate is what enforces it.
    app.include_router(
        Routes(gallery, settings, metrics).router(workers), dependencies=documented_token
    )
    app.mount("/page", StaticFiles(directory=PAGE))

    # Without this, a 405 here would name only one of the two methods that are allowed.
    @app.api_route("/people/{name:path}", methods=_OTHER_METHODS, include_in_schema=False)
    def not_allowed() -> None:
        raise HTTPException(405, headers={"Allow": "PATCH, DELETE"})

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/health", tags=["operations"], responses={503: {"description": PROBLEMS[503]}})
    def health() -> dict[str, str]:
        """Whether the gallery answers, and still has this server's model."""
        gallery.prepare()
        return {"status": "ok"}

    @app.get(
        "/metrics",
        tags=["operations"],
        dependencies=documented_token,
        response_class=PlainTextResponse,
        responses={code: {"description": PROBLEMS[code]} for code in (401, 403)},
    )
    def prometheus() -> Response:
        """Counts and timings, for Prometheus."""
        with suppress(StorageError):
            metrics.people.set(gallery.prepare())
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _refuse(request: Request, error: NasionError) -> Response:
    problem = Problem(detail=str(error), no_face=isinstance(error, NoFaceError))
    if isinstance(error, StorageError):
        _log.error("%s", error)
        if not getattr(request.state, "full_access", False):
            problem.detail = "The gallery cannot be used just now; the server's log says why."
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 422)
    return JSONResponse(problem.model_dump(), status)


async def _refuse_fields(request: Request, error: RequestValidationError) -> Response:
    """One sentence a field. FastAPI's own answer would echo the input."""
    faults = []
    for fault in error.errors()[:10]:
        field, message = ".".join(map(str, fault["loc"][1:])) or "body", fault["msg"]
        if not field.replace(".", "_").isidentifier():  # A bare file, read as a form's keys.
            field, message = "body", "Send multipart/form-data, as curl -F scan=@face.ply does"
        elif "UploadFile" in message:
            message = f"Send a file, not text, as curl -F {fault['loc'][1]}=@face.ply does"
        faults.append(f"{field}: {message}.")
    return await _refuse(
        request, NasionError(" ".join(dict.fromkeys(faults)).encode(errors="replace").decode())
    )
