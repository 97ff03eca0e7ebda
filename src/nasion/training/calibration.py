"""Give a trained network its matching rule, from generated people who were not trained on."""

import numpy as np
import torch

from nasion.arrays import Array, unit
from nasion.encodings import Encoding
from nasion.faces import Face
from nasion.parallel import map_in_order
from nasion.recognition.back_end import BackEnd, Covariances
from nasion.recognition.rules import Rule
from nasion.recognition.rules.distance import DistanceRule
from nasion.recognition.rules.likelihood_ratio import LikelihoodRatioRule, pack
from nasion.recognition.templates import Template, from_outputs
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import Population
from nasion.training.backbones.patch_variances import PatchVariances
from nasion.training.data.groups import encode_all
from nasion.training.networks import Network
from nasion.training.recipe import Recipe
from nasion.training.trainer import as_tensor

# At this spread, generated faces lie about 2 mm apart; real ones of one ancestry, about 2.5 mm.
_HARD_IMPOSTORS = Population(people=24, scans=4, person_spread=(0.75, 0.75), other_sensor=0.0)
_ASSORTED = Population(proportions=(1.0, 0.3))
_HARD_SEED, _ASSORTED_SEED = 2**31 + 1, 2**31 + 2


@torch.no_grad()
def raw_templates(network: Network, inputs: dict[str, Array]) -> list[Template]:
    """What `Recognizer.run_network` would give for each of these encoded faces."""
    device = next(network.parameters()).device
    batches = zip(*(as_tensor(array, device).split(32) for array in inputs.values()), strict=True)
    outputs = zip(*(network.eval()(*batch) for batch in batches), strict=True)
    rows = zip(*(torch.cat(part).cpu().numpy() for part in outputs), strict=True)
    return [from_outputs("", *row) for row in rows]


def calibrate(network: Network, recipe: Recipe, face_model: MorphableModel) -> Rule:
    """The likelihood ratio rule if the network gives variances, and else the distance rule."""
    encoding = recipe.parts().encoding

    def embedded(population: Population, seed: int) -> Array:
        """Templates by group, person and scan."""

        def encoded(group: int) -> dict[str, Array]:
            rng = np.random.default_rng([seed, group])
            return encode_all(encoding, population.faces(face_model, rng, rng))

        groups = map_in_order(encoded, range(recipe.calibration_groups))
        templates = np.array([raw_templates(network, group) for group in groups])
        return templates.reshape(-1, population.people, population.scans)

    hard, covariances = embedded(_HARD_IMPOSTORS, _HARD_SEED), None
    if recipe.weighed:  # On other people, since a fit to themselves would set them too far apart.
        covariances = Covariances.of(_vectors(embedded(_ASSORTED, _ASSORTED_SEED)))
    # Pairs of two enrolments alone would lie nearer than the pairs that are compared in use.
    people = np.arange(_HARD_IMPOSTORS.people)
    kept = hard[:, people, people % 2]
    back_end = BackEnd.neutral(len(hard.flat[0].vector), recipe.centring, covariances)
    least, good = np.quantile([t.quality for t in hard[..., 1:].flat], [0.05, 0.3]).tolist()
    if not hard.flat[0].impostor_variance:
        rows = _vectors(kept).astype(np.float16)
        return DistanceRule(back_end, (), least, rows, good).refitted(back_end, ())
    rows = np.array([[pack(template) for template in group] for group in kept])
    axis = size_axis(network, encoding, face_model)
    # Just under the median, since pairs of clean scans have a longer tail than the rest.
    usual = float(np.quantile([template.impostor_variance for template in kept.flat], 0.45))
    rule = LikelihoodRatioRule(back_end, (), least, rows, axis, usual)
    return rule.refitted(back_end, ())


def size_axis(network: Network, encoding: Encoding, face_model: MorphableModel) -> Array:
    """The mean change of an embedding with the log of the face's width and height."""
    rng, step = np.random.default_rng(0), 0.05
    faces = list(Population(people=64, scans=1).faces(face_model, rng, rng))

    def mean_at(log_size: float) -> Array:
        stretch = np.exp([log_size, log_size, 0], dtype=np.float32)
        inputs = encode_all(encoding, (Face(face.points_mm * stretch) for face in faces))
        return _vectors(np.array(raw_templates(network, inputs))).mean(axis=0)

    return (mean_at(step) - mean_at(-step)) / np.float32(2 * step)


def aim_size_axis(network: Network, encoding: Encoding, face_model: MorphableModel) -> None:
    """Start any `Uncertainty.size_axis` at its measured value. From chance it would not learn."""
    for module in network.modules():
        if isinstance(module, PatchVariances):
            module.size_axis.data = torch.from_numpy(unit(size_axis(network, encoding, face_model)))


def _vectors(templates: Array) -> Array:
    return np.array([t.vector for t in templates.flat]).reshape(*templates.shape, -1)
