"""Learn the average face from generated heads."""

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import SIZE, STEP_MM, AverageFace
from nasion.geometry.fields import blur
from nasion.geometry.radial import outermost, unproject
from nasion.geometry.registration import to_frame
from nasion.synthesis.face_models.expressions import random_expression
from nasion.synthesis.face_models.morphable import MorphableModel

_SHAPE_MODES, _EXPRESSION_MODES = 12, 4


def learn_average(model: MorphableModel, people: int = 500, seed: int = 0) -> AverageFace:
    """Register generated people to their own average, and take principal components.

    Shape modes come from registered neutral faces. Expression modes come from the change within
    a person with the skull held still, so that they explain a smile rather than tilt the head.
    """
    rng = np.random.default_rng(seed)

    def outer_surface(vertices_mm: Array) -> Array:
        return outermost(vertices_mm, model.triangles, STEP_MM, SIZE)

    start = outer_surface(model.mean_mm)
    x, y, _ = np.moveaxis(unproject(start, STEP_MM), -1, 0)
    # Brow, nose, cheeks and upper lip count fully, the chin a little, hair and ears not at all.
    region = np.clip((1 - np.hypot(x / 70, (y - 5) / 80)) * 5, 0, 1) * np.clip(1 + y / 60, 0.1, 1)
    rigid = AverageFace(start, np.zeros((0, SIZE, SIZE), np.float32), region)

    shapes, changes = [], []
    for head in model.mean_mm + model.random_offsets(rng, people):
        head -= head[model.nose_tip]
        cells = unproject(outer_surface(head), STEP_MM).reshape(-1, 3)
        pose = rigid.register(cells, np.full(len(cells), STEP_MM**2), np.full((8, 2), 12.0))
        neutral = outer_surface(to_frame(head, *pose, np.inf))
        head += model.expression(random_expression(model, rng))
        shapes.append(np.clip(neutral - start, -25, 25))
        changes.append(np.clip(outer_surface(to_frame(head, *pose, np.inf)) - neutral, -12, 12))

    def components(samples: Array, count: int) -> tuple[Array, Array]:
        flat = samples.reshape(people, -1)
        mixes = np.linalg.svd(flat * np.sqrt(region.ravel()), full_matrices=False)[0][:, :count]
        modes = mixes.T @ flat
        left = np.mean((flat - mixes @ modes) ** 2, axis=0).reshape(SIZE, SIZE)
        return modes.reshape(count, SIZE, SIZE) / np.sqrt(people), left

    mean = np.mean(shapes, axis=0)
    shape_modes, shape_left = components(np.array(shapes) - mean, _SHAPE_MODES)
    change_modes, change_left = components(np.array(changes), _EXPRESSION_MODES)
    variance = blur((1.0 + shape_left + 3 * change_left).astype(np.float32), 1.0)
    modes = np.concatenate([shape_modes, change_modes])
    return AverageFace(start + mean, modes, (region / variance).astype(np.float32))
