"""`nasion synth` and `train`: making data and models."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.inputs import reads_scans
from nasion.cli.options import progress, say, warn
from nasion.errors import NasionError

if TYPE_CHECKING:
    from nasion.scans import Reading

FaceModelOption = Annotated[
    Path | None,
    typer.Option(
        "--face-model",
        help="ICT-FaceKit's folder, or a Basel or FLAME file. Without it, the built-in GPMM.",
    ),
]
TrustOption = Annotated[
    list[str] | None,
    typer.Option("--trust", help="Import this module:Class, which the model's recipe names."),
]
ModelOutOption = Annotated[Path, typer.Option("--out", help="The model file to write.")]


def register(app: typer.Typer) -> None:
    for command in (synth, train):
        app.command()(command)


def synth(
    out: Annotated[Path, typer.Argument(help="A new folder for the dataset.")],
    people: Annotated[int, typer.Option(min=1, help="How many people.")] = 10,
    scans: Annotated[int, typer.Option(min=1, max=1000, help="Depth frames of each.")] = 5,
    sensor: Annotated[
        str, typer.Option(help="time-of-flight, stereo, laser or noisy-laser.")
    ] = "time-of-flight",
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same files.")] = 0,
    face_model: FaceModelOption = None,
) -> None:
    """Generate depth frames of people who do not exist, with a camera file and a manifest."""
    from nasion.synthesis.dataset import write_dataset
    from nasion.synthesis.face_models.loading import load_face_model
    from nasion.synthesis.population import Population

    population = Population(people=people, scans=scans, yaw_deg=45.0)
    names = write_dataset(
        out, load_face_model(face_model), population, sensor_kind=sensor, seed=seed
    )
    count = sum(1 for _ in progress(names, "Generating", people))
    say(f"Wrote {count * scans} frames of {count} people. Use --camera {out / 'camera.json'}")


@reads_scans
def train(
    out: ModelOutOption,
    recipe: Annotated[
        str | None,
        typer.Option(
            help="A preset's name, or a TOML file.",
            show_default="default, or with --start that model's own, made short and slow",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="Change the recipe, as in steps=500.")
    ] = None,
    face_model: FaceModelOption = None,
    real: Annotated[
        Path | None, typer.Option(help="A small dataset of real people, to steer and calibrate.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="Begin from a shipped model's weights, or a model file's.")
    ] = None,
    trusted: TrustOption = None,
    dataset_path: Annotated[
        Path | None, typer.Option("--dataset", help="Train on this dataset, not generated people.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(help="Whose training split of --dataset, such as lock3dface-2a.")
    ] = None,
    frames: Annotated[int, typer.Option(min=1, help="The most frames to take of a video.")] = 10,
    later_visit: Annotated[Path | None, typer.Option(help="As for `nasion evaluate`.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda. By default, the best.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Processes that generate data. On CUDA, one a spare core."),
    ] = None,
    cache: Annotated[Path | None, typer.Option(help="Where generated data are kept.")] = None,
    sample_on_device: Annotated[
        bool, typer.Option(help="Sample points and query balls on the GPU, to spare the cores.")
    ] = False,
    *,
    reading: "Reading",
) -> None:
    """Train or fine-tune a model. Run it again to go on from its last checkpoint."""
    if not all(map(find_spec, ("torch", "onnxscript", "safetensors"))):
        raise NasionError("Training needs the `train` extra: pip install '.[train]' in a clone.")
    from nasion.evaluation.datasets import load_dataset
    from nasion.synthesis.face_models.loading import load_face_model
    from nasion.training import pipeline
    from nasion.training.data.real import RealFaces
    from nasion.training.finetuning import Start, training_faces, training_records
    from nasion.training.recipe import load_recipe
    from nasion.training.trainer import Progress

    first = Start.of(start, trusted or ()) if start else None
    if first and not recipe:
        settings = first.fine_tuning(changes or ())
    else:
        settings = load_recipe(recipe or "default", changes or ())
    faces = trained = None
    few = None if real is None else load_dataset(real, reading)
    if dataset_path is not None:
        dataset = load_dataset(dataset_path, reading, later_visit=later_visit)
        records = training_records(dataset, protocol)
        shared = {r.path.resolve() for r in records} & {
            r.path.resolve() for r in (few.fitting_records() if few else ())
        }
        if shared:
            raise NasionError("--real needs other people than --dataset. Leave --real out.")
        warn(f"Reading {len(records):,} of the dataset's {len(dataset.records):,} files.")
        trained = training_faces(dataset, records, frames)
    elif protocol or later_visit:
        raise NasionError("--protocol and --later-visit need a --dataset.")
    if few:
        faces = RealFaces.of(few, few.fitting_records())
    losses: list[float] = []

    def report(now: Progress) -> None:
        losses.append(now.loss)
        if now.validation is not None or now.step % min(-(-settings.steps // 20), 100) == 0:
            checked = "" if now.validation is None else f", on real scans {now.validation:.4f}"
            mean = sum(losses) / len(losses)
            warn(f"Step {now.step} of {settings.steps}: loss {mean:.3f}{checked}")
            losses.clear()

    resources = pipeline.Resources(device, workers, cache, sample_on_device)
    model = load_face_model(face_model)
    pipeline.train(
        settings,
        model,
        out,
        real=faces,
        start=first,
        dataset=trained,
        resources=resources,
        report=report,
        notify=warn,
    )
    if os.environ.get("RANK", "0") == "0":  # Under torchrun, the first process writes it.
        say(f"Wrote {out}")
