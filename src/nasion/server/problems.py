"""Errors, as the service answers them."""

import logging
import re

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from nasion.errors import NasionError, NoFaceError
from nasion.gallery import ConflictError, NotEnrolledError, StorageError
from nasion.server.schemas import Problem

PROBLEMS = {
    400: "The body cannot be parsed.",
    401: "The token is missing or wrong.",
    403: "The token's role does not allow this.",
    404: "There is no such person, scan or token.",
    408: "The upload stalled.",
    409: "The change would give one name to two people, or two names to one.",
    413: "The request is too large.",
    422: "A field is wrong, or a scan cannot be used.",
    429: "The queue is full.",
    503: "The gallery cannot be used.",
}

_STATUS = {NotEnrolledError: 404, ConflictError: 409, StorageError: 503}
_log = logging.getLogger(__name__)


async def refuse(connection: HTTPConnection, error: NasionError | HTTPException) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 422)
    return JSONResponse(problem_of(connection, error).model_dump(), status)


def problem_of(connection: HTTPConnection, error: NasionError) -> Problem:
    """What this caller is told of an error."""
    detail = re.sub(r" \(--[a-z-]+\)", "", str(error))  # The library names the command's options.
    if isinstance(error, StorageError):
        _log.error("%s", error)
        caller = getattr(connection.state, "caller", None)
        if not (caller and caller.has("administer")):
            detail = "The gallery cannot be used just now; the server's log says why."
    return Problem(
        detail=detail.encode(errors="replace").decode(),
        no_face=isinstance(error, NoFaceError),
        reason=error.reason,
    )


async def refuse_fields(connection: HTTPConnection, error: RequestValidationError) -> Response:
    """One sentence a field. FastAPI's own answer would echo the input."""
    faults = []
    for fault in error.errors()[:10]:
        field, message = ".".join(map(str, fault["loc"][1:])) or "body", fault["msg"]
        if not field.replace(".", "_").isidentifier():  # A bare file, read as a form's keys.
            field, message = "body", "Send multipart/form-data, as curl -F scan=@face.ply does"
        elif "UploadFile" in message:
            message = f"Send a file, not text, as curl -F {fault['loc'][1]}=@face.ply does"
        faults.append(f"{field}: {message}.")
    return await refuse(connection, NasionError(" ".join(dict.fromkeys(faults))))
