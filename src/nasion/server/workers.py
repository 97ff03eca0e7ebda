"""Run blocking handlers on threads, for as long as their clients wait."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import copy_context
from functools import partial, wraps
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request


def on(workers: Executor, handler: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """The handler as a coroutine. If its client leaves, it is not started, or is told to stop."""

    @wraps(handler)
    async def queued(request: Request, **arguments: Any) -> Any:
        job = workers.submit(copy_context().run, partial(handler, **arguments))  # With the actor.
        answer, leaving = asyncio.wrap_future(job), asyncio.create_task(_departure(request))
        try:
            await asyncio.wait([answer, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            request.state.caller.left.set()
        if job.cancel():
            raise ClientDisconnect
        return await answer  # A running job keeps its uploads, and its place in the queue.

    signature = inspect.signature(handler)
    first = inspect.Parameter(
        "request", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=Request
    )
    parameters = [first, *signature.parameters.values()]
    queued.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return queued


async def _departure(request: Request) -> None:
    with suppress(HTTPException):  # A body that the route does not read may break the limits.
        while (await request.receive())["type"] != "http.disconnect":
            pass
