"""The options of the commands that use a gallery."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.options import counted, progress, warn

if TYPE_CHECKING:
    from nasion.gallery import Gallery

GalleryOption = Annotated[
    str,
    typer.Option("--gallery", envvar="NASION_GALLERY", help="A file, or a postgresql:// URL."),
]
GalleryModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="A shipped model's name, or a file. Only `gallery migrate` changes a gallery's.",
        show_default="the gallery's",
    ),
]
NameArgument = Annotated[str, typer.Argument(help="The person's name.")]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Skip the checks for one name to one face.")
]


def open_gallery(
    location: str, model: str | None = None, rate: float = 1e-3, *, create: bool = False
) -> "Gallery":
    """The gallery that the options name; it tells standard error when it is made or re-embedded."""
    from nasion.gallery import Gallery

    def reembedding(people: Sequence[int]) -> Iterator[int]:
        warn(f"The model has changed: re-embedding {counted(len(people))}.")
        return progress(people, "Re-embedding")

    gallery = Gallery(location, model, create=create, false_match_rate=rate, progress=reembedding)
    if gallery.created:
        warn(f"Started a new gallery, {gallery.label}.")
    return gallery
