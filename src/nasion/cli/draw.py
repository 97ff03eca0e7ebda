"""`nasion draw`: pictures of what a model makes of noisy scans."""

import io
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.inputs import reads_scans
from nasion.cli.options import ModelOption, OverwriteOption, say
from nasion.cli.train import TrustOption
from nasion.errors import NasionError, NoFaceError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nasion.scans import Reading

PictureOption = Annotated[Path, typer.Option("--out", help="The PNG file to write.")]
_MOST_SCANS = 12


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Draw a model's posteriors and embeddings.", no_args_is_help=True)
    group.command()(posterior)
    group.command()(embeddings)
    app.add_typer(group, name="draw")


@reads_scans
def posterior(
    scans: Annotated[list[Path], typer.Argument(help=f"Up to {_MOST_SCANS} scans.")],
    out: PictureOption,
    model: ModelOption = "led3d-flow",
    trusted: TrustOption = None,
    overwrite: OverwriteOption = False,
    *,
    reading: "Reading",
) -> None:
    """Draw each scan's Gaussian posterior above its flow posterior."""
    if not all(map(find_spec, ("torch", "safetensors"))):
        raise NasionError("Posteriors need the `train` extra: pip install '.[train]' in a clone.")
    from nasion import find_face, read_scan
    from nasion.faces.picture import check_picture
    from nasion.training.finetuning import Start
    from nasion.training.posterior_pictures import posterior_figure

    check_picture(out, overwrite=overwrite)
    if len(scans) > _MOST_SCANS:
        raise NasionError(f"Give at most {_MOST_SCANS} scans, not {len(scans)}.")
    faces = []
    for path in scans:
        try:
            faces.append(find_face(read_scan(path, reading)))
        except NoFaceError as error:
            raise NoFaceError(f"{path}: {error}") from None
    _save(posterior_figure(Start.of(model, trusted or ()), faces), out, overwrite)


@reads_scans
def embeddings(
    dataset: Annotated[Path, typer.Argument(help="A CSV manifest, or a folder per person.")],
    out: PictureOption,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="Repeat to compare. By default, all that ship."),
    ] = None,
    people: Annotated[int, typer.Option(min=2, max=100, help="Use the first so many.")] = 10,
    overwrite: OverwriteOption = False,
    *,
    reading: "Reading",
) -> None:
    """Draw how far depth noise moves an embedding, and how embeddings cluster by person."""
    from nasion.evaluation.datasets import load_dataset
    from nasion.evaluation.report.embedding_pictures import NoisyEmbeddings
    from nasion.faces.picture import check_picture
    from nasion.recognition import Recognizer, shipped_models

    check_picture(out, overwrite=overwrite)
    recognizers = {name: Recognizer(name) for name in models or shipped_models()}
    found = NoisyEmbeddings.of(load_dataset(dataset, reading), recognizers, people)
    _save(found.figure(), out, overwrite)


def _save(figure: "Figure", out: Path, overwrite: bool) -> None:
    from PIL import Image

    from nasion.faces.picture import save_picture

    figure.savefig(content := io.BytesIO(), format="png")
    save_picture(Image.open(content).convert("RGB"), out, overwrite=overwrite)
    say(f"Wrote {out}")
