"""The service, put together."""

from collections import defaultdict
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from nasion.errors import NasionError
from nasion.gallery import Gallery, StorageError
from nasion.server.access import Access
from nasion.server.gate import Arrivals, Gate
from nasion.server.metrics import Metrics
from nasion.server.problems import PROBLEMS, refuse, refuse_fields
from nasion.server.routes import make_router
from nasion.server.routes.live import LiveRoutes
from nasion.server.settings import Settings

PAGE = Path(__file__).parent / "page"

_CLERKS = 4
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY")


def create_app(gallery: Gallery, settings: Settings) -> FastAPI:
    """An ASGI application around an open gallery, which the caller closes."""
    gallery.prepare()
    gallery.find_people(limit=1)  # Loads the names, so that the first search is quick too.
    metrics, arrivals = Metrics(), Arrivals(settings.stall_s)
    workers, clerks = ThreadPoolExecutor(settings.workers), ThreadPoolExecutor(_CLERKS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with workers, clerks:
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
        exception_handlers={NasionError: refuse, RequestValidationError: refuse_fields},
    )
    app.state.settings, app.state.arrivals, app.state.workers = settings, arrivals, workers
    access = Access(gallery, settings)
    app.add_middleware(Gate, settings=settings, access=access, arrivals=arrivals, metrics=metrics)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["*"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After"],
        )
    documented_token = [Security(HTTPBearer(auto_error=False))]  # The gate is what enforces it.
    router = make_router(gallery, settings, metrics, workers, clerks)
    app.include_router(router, dependencies=documented_token)
    _list_allowed_methods(app, router)
    live = LiveRoutes(gallery, settings, metrics, workers)
    app.add_api_websocket_route("/watch", live.watch)
    app.add_api_websocket_route("/live", live.live)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/health", tags=["operations"], responses={503: {"description": PROBLEMS[503]}})
    def health() -> dict[str, str]:
        """Whether the gallery is still there, answers, and has this server's model."""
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


def _list_allowed_methods(app: FastAPI, router: APIRouter) -> None:
    """Without this, a 405 would name only one of the methods that a path allows."""
    allowed = defaultdict[str, set[str]](set)
    for route in router.routes:
        if isinstance(route, APIRoute):
            allowed[route.path].update(route.methods or ())

    def add(path: str, methods: set[str]) -> None:
        @app.api_route(path, methods=list(set(_METHODS) - methods), include_in_schema=False)
        async def not_allowed() -> None:
            raise HTTPException(405, headers={"Allow": ", ".join(sorted(methods))})

    for path, methods in allowed.items():
        add(path, methods)
