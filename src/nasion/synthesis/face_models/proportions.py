"""Changes of a head's proportions, which a model built from few people hardly has."""

from functools import lru_cache

import numpy as np

from nasion.arrays import Array
from nasion.synthesis.face_models.morphable import MorphableModel

_STRETCH = (0.04, 0.04, 0.05)  # Standard deviation of the whole head's scale along x, y and z.
# For each feature: its root on the left side and its reach, in mm; and the standard deviations of
# its scale about that root along x, y and z, and of its shift in mm.
_FEATURES = {
    "nose": ((0, 8, -24), (17, 22, 40), (0.1, 0.08, 0.14), (0, 1.2, 0.5)),
    "mouth": ((0, -35, -18), (28, 15, 30), (0.08, 0.1, 0.1), (0, 1.5, 1.5)),
    "chin": ((0, -72, -30), (35, 20, 40), (0.08, 0.05, 0.05), (0, 2.0, 2.0)),
    "eye": ((32, 34, -35), (20, 14, 30), (0.06, 0.08, 0.0), (1.2, 1.2, 1.8)),
    "cheek": ((48, -8, -45), (22, 28, 35), (0.0, 0.0, 0.0), (1.5, 1.5, 1.5)),
    "brow": ((20, 62, -25), (35, 20, 35), (0.0, 0.0, 0.0), (0, 0.5, 1.5)),
}


@lru_cache(1)
def proportion_modes(model: MorphableModel) -> Array:
    """(K, V, 3) mirror-symmetric offsets, each of one standard deviation."""
    head_mm = model.mean_mm
    side = np.ones_like(head_mm)
    side[:, 0] = np.tanh(head_mm[:, 0] / 8)
    folded = head_mm * side
    moves = [head_mm * _STRETCH]
    for root, reach, scale, shift in _FEATURES.values():
        window = np.exp(-0.5 * np.square((folded - root) / reach).sum(axis=1, keepdims=True))
        moves += [window * side * (folded - root) * scale, window * side * shift]
    modes = (np.array(moves)[:, None] * np.eye(3)[:, None]).reshape(-1, *head_mm.shape)
    return modes[modes.any(axis=(1, 2))].astype(np.float32)
