"""From a recipe to a calibrated model file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from nasion.arrays import Array
from nasion.encodings.point_hierarchy import PointHierarchy
from nasion.errors import NasionError
from nasion.files import write_atomically
from nasion.recognition.adaptation import check_people, refit
from nasion.recognition.model_file import Description, check_destination, describe
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.training.calibration import aim_size_axis, calibrate, raw_templates
from nasion.training.data.device_sampling import Clouds
from nasion.training.data.groups import GeneratedGroups, encode_all
from nasion.training.data.guidance import guide
from nasion.training.data.real import RealFaces, validation_loss
from nasion.training.export import to_onnx
from nasion.training.finetuning import DatasetGroups, Start, hold_out
from nasion.training.networks import OUTPUTS, Network
from nasion.training.optimisation import flushing_denormals
from nasion.training.recipe import Recipe
from nasion.training.trainer import Progress, Trainer, as_tensor, default_workers


@dataclass(frozen=True)
class Resources:
    """What a run may use. None of it changes what the run makes, rounding aside.

    Attributes:
        device: "cpu", "cuda", or None for CUDA where there is one.
        workers: Processes that generate data beside the one that trains; by default, one on each
            spare core beside a GPU, and none on a CPU.
        cache: The folder for generated groups; by default it lies beside the output.
        sample_on_device: Do a point hierarchy's sampling and ball query where the network is, not
            in the workers. The points are the same, but a sparse ball may repeat other ones.
    """

    device: str | None = None
    workers: int | None = None
    cache: Path | None = None
    sample_on_device: bool = False


@flushing_denormals()
def train(
    recipe: Recipe,
    face_model: MorphableModel,
    out: Path,
    *,
    real: RealFaces | None = None,
    start: Start | None = None,
    dataset: RealFaces | None = None,
    resources: Resources = Resources(),
    report: Callable[[Progress], None] = lambda progress: None,
    notify: Callable[[str], None] = lambda message: None,
) -> None:
    """Train, or go on training, and write the model file `out`.

    The checkpoint lies beside it, in the folder of the same name that ends in ".run".

    Args:
        recipe: What to make.
        face_model: What people are generated from.
        out: The model file.
        real: A few real people. The first half guide generation, the rest choose the checkpoint,
            and all give the back end and the threshold.
        start: The first weights, instead of random ones.
        dataset: Real people to train on, instead of generated ones. Unless `real` is given, some
            of them are held out for its part.
        resources: What to compute with.
        report: Called after each step.
        notify: Called with news of what happens before the first step.
    """
    check_destination(out)
    parts, folder = recipe.parts(), out.with_suffix(".run")
    clouds = _clouds(recipe) if resources.sample_on_device else None
    folder.mkdir(parents=True, exist_ok=True)
    validate = None
    if dataset and not real:
        dataset, real = hold_out(dataset)
    if real:
        check_people(real.subjects)
        guides, judges = real.halves()
        face_model = guide(face_model, guides) if recipe.guided else face_model
        judged = encode_all(parts.encoding, judges.faces)

        def validate(network: Network) -> float:
            return validation_loss(embed(network, judged)[0], judges.subjects)

    cache = (resources.cache or folder / "cache") if recipe.cache else None
    groups: GeneratedGroups | DatasetGroups = GeneratedGroups(
        face_model, parts.population, parts.encoding, recipe.groups, recipe.seed, cache
    )
    sources = {
        "face_model": face_model.name,
        "real_people": len(real.people) if real else 0,
        "real_scans": len(real.faces) if real else 0,
    }
    if dataset:
        size, scans = parts.population.people, parts.population.scans
        groups = DatasetGroups(dataset, parts.encoding, size, scans, recipe.seed)
        sources |= {"dataset_people": groups.people, "dataset_scans": len(dataset.faces)}
        sources["dataset"] = dataset.digest()
        notify(
            f"Training on {len(dataset.faces):,} usable scans of {groups.people:,} people; "
            f"{sources['real_people']} other people give the threshold."
        )
    example = {name: array[:2] for name, array in groups[0, 0][0].items()}
    network = build_network(recipe, example)
    if start:
        start.load_into(network)
        sources["start"] = start.model_id
    aim_size_axis(network, parts.encoding, face_model)
    with _process_group(resources.device) as device:
        path = folder / "checkpoint.safetensors"
        if clouds:
            groups = replace(groups, encoding=clouds)
        prepare = clouds.finish if clouds else list
        trainer = Trainer(recipe, network, groups, path, device, sources, prepare)
        if trainer.step and trainer.rank == 0:
            notify(f"Resuming after step {trainer.step}")
        workers = default_workers(device) if resources.workers is None else resources.workers
        if isinstance(groups, GeneratedGroups) and not workers:
            # Between steps, generation would use one core and keep the network waiting.
            missing = groups.missing(trainer.groups_ahead())
            for done, _ in enumerate(groups.fill(missing), 1):
                if done % 100 == 0 or done == len(missing):
                    notify(f"Generated {done} of {len(missing)} groups")
        for progress in trainer.run(validate, workers):
            if trainer.rank == 0:
                report(progress)
    if trainer.rank == 0:
        rule = calibrate(network, recipe, face_model)
        if real:
            raw = raw_templates(network, encode_all(parts.encoding, real.faces))
            rule = refit(rule, raw, real.subjects)
        recipe = recipe.in_full()
        made = {"recipe": asdict(recipe), "step": trainer.best_step, "nasion": version("nasion")}
        made["fitted_on"] = sorted({f for own in (real, dataset) if own for f in own.fingerprints})
        description = Description(recipe.name, recipe.encoding, rule, made | sources)
        inputs = {name: as_tensor(array, torch.device("cpu")) for name, array in example.items()}
        outputs = OUTPUTS[: len(network.cpu().eval()(*inputs.values()))]
        exported = to_onnx(network, inputs, list(outputs))
        write_atomically(out, describe(exported, description))


def build_network(recipe: Recipe, example: dict[str, Array]) -> Network:
    """The recipe's network with its first weights, for inputs shaped like this batch."""
    parts = recipe.parts()
    torch.manual_seed(recipe.seed)
    backbone = parts.backbone.build({name: array.shape[1:] for name, array in example.items()})
    return Network(backbone, parts.head.build(backbone.dimension, backbone.context_width))


def embed(network: Network, inputs: dict[str, Array]) -> tuple[Array, Array]:
    """Unit embeddings and qualities of encoded faces."""
    raw = raw_templates(network, inputs)
    return np.array([t.vector for t in raw]), np.array([t.quality for t in raw])


def _clouds(recipe: Recipe) -> Clouds:
    encoding = recipe.parts().encoding
    if not isinstance(encoding, PointHierarchy) or encoding.resampled or recipe.cache:
        raise NasionError(
            "--sample-on-device needs a recipe such as sur3d-paper: a point-hierarchy of the "
            "scan's own points, and cache = false."
        )
    return Clouds(encoding)


@contextmanager
def _process_group(device_name: str | None) -> Iterator[torch.device]:
    """This process's device, joined to the others if torchrun started it."""
    name = device_name or ("cuda" if torch.cuda.is_available() else "cpu")
    if name not in ("cpu", "cuda") or (name == "cuda" and not torch.cuda.is_available()):
        raise NasionError(f"There is no device {name!r} here. Use cpu, or cuda with a CUDA torch.")
    device = torch.device("cpu")
    if name == "cuda":
        torch.cuda.set_device(device := torch.device(name, int(os.environ.get("LOCAL_RANK", 0))))
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    distributed.init_process_group("nccl" if name == "cuda" else "gloo")
    try:
        yield device
        # A process can abort if Python exits while gloo's thread still holds its last tensor.
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
