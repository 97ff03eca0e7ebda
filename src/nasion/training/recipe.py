"""A recipe: everything that decides what a training run makes."""

import tomllib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from nasion.encodings import ENCODINGS, Encoding
from nasion.errors import NasionError
from nasion.settings import choose, from_table
from nasion.synthesis.clean_and_noisy import CleanAndNoisy
from nasion.synthesis.gpmm import Gpmm
from nasion.synthesis.population import People, Population
from nasion.training.backbones.led3d import Led3d
from nasion.training.backbones.sur3d import Sur3dNet
from nasion.training.backbones.surface_net import SurfaceNet
from nasion.training.heads.distributions import Flow, Gaussian
from nasion.training.losses.a_softmax import ASoftmax
from nasion.training.losses.contrastive import Contrastive, LossSettings
from nasion.training.losses.softmax import Softmax
from nasion.training.networks import BackboneSettings, HeadSettings, Point
from nasion.training.optimisation import Optimisation
from nasion.training.own_code import choose_or_import

PRESETS = Path(__file__).parent / "recipes"

POPULATIONS: dict[str, type[People]] = {
    "look-alikes": Population,
    "gpmm": Gpmm,
    "clean-and-noisy": CleanAndNoisy,
}
BACKBONES: dict[str, type[BackboneSettings]] = {
    "surface-net": SurfaceNet,
    "sur3d": Sur3dNet,
    "led3d": Led3d,
}
HEADS: dict[str, type[HeadSettings]] = {
    "point": Point,
    "gaussian": Gaussian,
    "flow": Flow,
}
LOSSES: dict[str, type[LossSettings]] = {
    "contrastive": Contrastive,
    "a-softmax": ASoftmax,
    "softmax": Softmax,
}


class Parts(NamedTuple):
    """A recipe's choices, as typed settings."""

    encoding: Encoding
    backbone: BackboneSettings
    head: HeadSettings
    loss: LossSettings
    population: People


@dataclass(frozen=True)
class Recipe:
    """The settings of one run, as a TOML file gives them.

    Attributes:
        name: What the model calls itself.
        encoding: A `kind` of `ENCODINGS`, and its settings. Likewise the next four.
        backbone: Of `BACKBONES`, or `module:Class`, which is imported. Likewise the next two.
        head: Of `HEADS`.
        loss: Of `LOSSES`.
        population: Of `POPULATIONS`.
        optimisation: How the weights move.
        groups: How many groups there are. The steps go through them in shuffled epochs.
        groups_per_step: A batch is this many whole groups, on each process.
        steps: How many batches to train on.
        checkpoint_steps: How often to save, and to validate if there are real scans.
        cache: Keep each group's scans on disk and show them again in each epoch. Otherwise
            they are a stream: the same people come back with new scans.
        guided: Mix expressions fitted to the first half of the real people into generation.
        validated: Keep the checkpoint that does best on the other half, not the last.
        centring: The share of the real people's mean embedding that the model subtracts.
        weighed: Have the back end whiten the embedding's directions, starting from a further
            `calibration_groups` of generated people. Otherwise it only centres.
        calibration_groups: How many groups of 24 hard impostors give the threshold.
        seed: Decides the people, the first weights and the order.
    """

    name: str
    encoding: dict[str, Any]
    backbone: dict[str, Any]
    head: dict[str, Any]
    loss: dict[str, Any]
    population: dict[str, Any]
    optimisation: Optimisation = field(default_factory=Optimisation)
    groups: int = 1000
    groups_per_step: int = 2
    steps: int = 1000
    checkpoint_steps: int = 500
    cache: bool = True
    guided: bool = True
    validated: bool = True
    centring: float = 1.0
    weighed: bool = False
    calibration_groups: int = 24
    seed: int = 0

    def __post_init__(self) -> None:
        counts = (self.groups, self.groups_per_step, self.calibration_groups)
        if min(*counts, self.steps, self.checkpoint_steps) < 1:
            raise NasionError("A recipe's counts of groups and steps must be at least 1.")
        if self.seed < 0:
            raise NasionError("A recipe's seed must not be negative.")
        parts = self.parts()
        if isinstance(parts.loss, Contrastive) and parts.population.scans < 2:
            raise NasionError("The contrastive loss needs population.scans to be at least 2.")
        if self.backbone.get("variance_width") and not isinstance(parts.loss, Contrastive):
            raise NasionError("backbone.variance_width needs the contrastive loss, or must be 0.")

    def in_full(self) -> "Recipe":
        """With every default spelt out, so that a later release's defaults cannot change it."""
        tables: dict[str, Any] = {
            name: getattr(self, name) | asdict(part)
            for name, part in self.parts()._asdict().items()
        }
        return replace(self, **tables)

    def parts(self) -> Parts:
        """The settings that the five tables describe."""
        return Parts(
            choose(ENCODINGS, self.encoding, "encoding"),
            choose_or_import(BACKBONES, self.backbone, "backbone"),
            choose_or_import(HEADS, self.head, "head"),
            choose_or_import(LOSSES, self.loss, "loss"),
            choose(POPULATIONS, self.population, "population"),
        )


def load_recipe(source: str | Path = "default", changes: Iterable[str] = ()) -> Recipe:
    """Read a preset or a TOML file, with changes such as `population.people=8`."""
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    try:
        table = tomllib.loads(presets.get(str(source), Path(source)).read_text("utf-8-sig"))
    except OSError as error:
        raise NasionError(
            f"Cannot read the recipe {source}: {error.strerror}. Presets: {', '.join(presets)}."
        ) from None
    except ValueError as error:
        raise NasionError(f"The recipe {source} is not TOML: {error}.") from None
    return changed_recipe(table, changes)


def changed_recipe(table: dict[str, Any], changes: Iterable[str]) -> Recipe:
    """The recipe of a table, once the changes, which are TOML, have been made to it."""
    for change in changes:
        try:
            _merge(table, tomllib.loads(change))
        except ValueError:
            raise NasionError(
                f"Write {change!r} as TOML, such as steps=500 or 'head.kind=\"point\"'."
            ) from None
    return from_table(Recipe, table, "recipe")


def _merge(table: dict[str, Any], changes: dict[str, Any]) -> None:
    for key, value in changes.items():
        old = table.get(key)
        # A new kind starts afresh, since its settings are not the old kind's.
        if isinstance(value, dict) and isinstance(old, dict) and "kind" not in value:
            _merge(old, value)
        else:
            table[key] = value
