"""The `nasion` command."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from nasion.cli.advice import advised
from nasion.cli.options import FAILURE, say, warn
from nasion.errors import NasionError

_MODULES = (
    "faces",
    "people",
    "watch",
    "gallery",
    "archive",
    "evaluate",
    "adapt",
    "train",
    "download",
    "draw",
    "serve",
)

# Tracebacks stay plain: the pretty ones can print local variables, which hold faces.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"nasion {version('nasion')}")
        raise typer.Exit


@app.callback()
def _nasion(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Recognise people from the 3D shape of their face.

    The exit status is 0 for success or a match, 1 for no match, and 2 for an error.
    """


for _name in _MODULES:
    import_module(f"nasion.cli.{_name}").register(app)


def main() -> None:
    """Run a command. No failure may exit with 1, which means "no match"."""
    # Searching the imports' half a million objects for garbage would add a tenth of a second.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack the letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="nasion")
    except (NasionError, OSError) as error:
        warn(f"Error: {advised(error)}")
        sys.exit(FAILURE)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(FAILURE)
