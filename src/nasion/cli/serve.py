"""`nasion serve`: the HTTP service and its web page."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.gallery import GalleryModelOption, GalleryOption, open_gallery
from nasion.cli.options import CameraOption, RateOption, load_camera, say, warn
from nasion.errors import NasionError

if TYPE_CHECKING:
    from socket import socket

_STRONG_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class _SettingsFile:
    """The keys of a settings file, which are the options' names."""

    gallery: str | None = None
    port: int | None = None
    host: str | None = None
    camera: str | None = None
    model: str | None = None
    false_match_rate: float | None = None
    max_upload_mb: int | None = None
    max_queue: int | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None
    allow_origin: list[str] | None = None


_PARAMETERS = {"gallery": "location", "camera": "camera_name", "false_match_rate": "rate"}


def register(app: typer.Typer) -> None:
    app.command()(serve)


def _read_settings(context: typer.Context, path: Path | None) -> None:
    """Make the file's values the options' defaults. Its paths start from its own folder."""
    import tomllib

    from nasion.settings import from_table

    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise NasionError(f"Cannot read the settings in {path}: {error}.") from None
    from_table(_SettingsFile, table, path.name)
    for key in table.keys() & {"gallery", "tls_certificate", "tls_key", "camera", "model"}:
        beside = path.parent / os.path.expanduser(table[key])  # noqa: PTH111 (Path's may raise.)
        if "://" not in table[key] and (key not in ("camera", "model") or beside.is_file()):
            table[key] = str(beside)
    context.default_map = {_PARAMETERS.get(key, key): value for key, value in table.items()}


def serve(
    location: GalleryOption,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    camera_name: CameraOption = None,
    model: GalleryModelOption = None,
    rate: RateOption = 1e-3,
    max_upload_mb: Annotated[int, typer.Option(min=1, help="Larger requests get 413.")] = 128,
    max_queue: Annotated[int, typer.Option(min=1, help="Further requests get 429.")] = 64,
    tls_certificate: Annotated[Path | None, typer.Option(help="A PEM chain, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(help="Another site whose pages may call the API.")
    ] = None,
    settings_file: Annotated[
        Path | None,
        typer.Option(
            "--settings",
            is_eager=True,
            callback=_read_settings,
            help="A TOML file with any of these options. Those given here win.",
        ),
    ] = None,
) -> None:
    """Serve the gallery over HTTP, with a web page.

    Clients send a bearer token: one from `nasion gallery token create`, the one in NASION_TOKEN,
    which may do everything, or the one in NASION_IDENTIFY_TOKEN. If none of them may administer,
    one is made and printed.
    """
    import secrets
    import signal
    from dataclasses import replace
    from ipaddress import ip_address
    from urllib.parse import quote

    try:
        from nasion.server import Settings, create_app
        from nasion.server.running import Server, check_certificate
    except ModuleNotFoundError:
        raise NasionError(
            "Serving needs Nasion's server extra: in the checkout, pip install '.[server]'."
        ) from None

    token = os.environ.get("NASION_TOKEN") or None
    limited = os.environ.get("NASION_IDENTIFY_TOKEN") or None
    camera, origins = load_camera(camera_name), allow_origin or ()
    settings = Settings(token, limited, camera, max_upload_mb, max_queue, origins=origins)
    check_certificate(tls_certificate, tls_key)
    if any(len(given) < _STRONG_TOKEN_LENGTH for given in (token, limited) if given):
        warn(f"A token of under {_STRONG_TOKEN_LENGTH} characters can be guessed; choose a longer.")

    with (
        _listen(host, port) as listener,
        open_gallery(location, model, rate, create=True) as gallery,
    ):
        made = not token and all(named.role != "administer" for named in gallery.tokens())
        if made:
            settings = replace(settings, token=secrets.token_urlsafe(24))
        server = Server(create_app(gallery, settings), tls_certificate, tls_key)
        address, port, *_ = listener.getsockname()
        if not (tls_certificate or ip_address(address).is_loopback):
            warn(
                "Other machines can reach this server, in plain HTTP; give it --tls-certificate"
                " and --tls-key, or put a TLS proxy before it."
            )
        scheme = "https" if tls_certificate else "http"
        url = f"{scheme}://{f'[{address}]' if ':' in address else address}:{port}/"
        # The server raises the signal again once it has stopped. Dying of it then would leave the
        # gallery open, and lose the audit log's last entries.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        say(f"Serving {gallery.label} at {url} (API reference: {url}docs)")
        if made:
            say(f"Token: {settings.token}")
        if settings.token and (made or sys.stdout.isatty()):  # A chosen one stays out of log files.
            say(f"Open the page: {url}#token={quote(settings.token, safe='')}")
        server.run([listener])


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
