"""`nasion serve`: the HTTP service and its web page."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.gallery import GalleryModelOption, GalleryOption, open_gallery
from nasion.cli.options import CameraOption, RateOption, load_camera, say, warn
from nasion.errors import NasionError

if TYPE_CHECKING:
    from socket import socket

_STRONG_TOKEN_LENGTH = 16


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    location: GalleryOption,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    camera_name: CameraOption = None,
    model: GalleryModelOption = None,
    rate: RateOption = 1e-3,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="Larger requests get 413.")] = 128,
    max_queue: Annotated[int, typer.Option(min=1, help="Further requests get 429.")] = 64,
) -> None:
    """Serve the gallery over HTTP, with a web page.

    Clients send the bearer token in NASION_TOKEN; if that is unset, one is made and printed.
    The token in NASION_IDENTIFY_TOKEN may only identify and verify.
    """
    import secrets
    from ipaddress import ip_address

    try:
        import uvicorn

        from nasion.server import Settings, create_app
    except ModuleNotFoundError:
        raise NasionError(
            "Serving needs Nasion's server extra: in the checkout, pip install '.[server]'."
        ) from None

    chosen = os.environ.get("NASION_TOKEN")
    token = chosen or secrets.token_urlsafe(24)
    limited = os.environ.get("NASION_IDENTIFY_TOKEN") or None
    settings = Settings(token, limited, load_camera(camera_name), max_upload_mb, max_queue)
    if min(len(token), len(limited or token)) < _STRONG_TOKEN_LENGTH:
        warn(f"A token of under {_STRONG_TOKEN_LENGTH} characters can be guessed; choose a longer.")

    with (
        _listen(host, port) as listener,
        open_gallery(location, model, rate, create=True) as gallery,
    ):
        app = create_app(gallery, settings)
        address, port, *_ = listener.getsockname()
        if not ip_address(address).is_loopback:
            warn("Other machines can reach this server, in plain HTTP; put a TLS proxy before it.")
        url = f"http://{f'[{address}]' if ':' in address else address}:{port}/"
        say(f"Serving {gallery.label} at {url} (API reference: {url}docs)")
        if not chosen:
            say(f"Token: {token}\nOpen the page: {url}#token={token}")
        # No access log, since URLs hold people's names.
        config = uvicorn.Config(app, access_log=False, log_level="warning", ws="none")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> "socket":
    import socket

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise NasionError(
            f"Cannot listen on {host}:{port} ({error.strerror}); choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
