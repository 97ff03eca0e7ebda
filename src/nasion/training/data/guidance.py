"""Real data guided generation: section III-F-3 of Sur3dNet-Face."""

from dataclasses import replace

import numpy as np

from nasion.errors import NasionError
from nasion.parallel import map_in_order
from nasion.synthesis.face_models.fitting import Fitter
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.training.data.real import RealFaces

_MOST_PAIRS = 1000


def guide(model: MorphableModel, real: RealFaces) -> MorphableModel:
    """The model, with these people's expressions to mix into those that it draws.

    Each person's first face is taken as neutral, and each of the others as expressive. Only the
    expression coefficients are kept: nothing of anyone's shape reaches the generated faces.
    """
    first = {subject: real.subjects.index(subject) for subject in real.people}
    pairs = [(first[who], row) for row, who in enumerate(real.subjects) if row != first[who]]
    if not pairs:
        raise NasionError(
            "Guidance needs someone in the first half of the real people with two or more usable "
            "scans, the first of them neutral. Add such scans, or use --set guided=false."
        )
    pairs = pairs[:: -(-len(pairs) // _MOST_PAIRS)]
    fitter, rows = Fitter(model), sorted({neutral for neutral, _ in pairs})
    fits = map_in_order(lambda row: fitter.shape(real.faces[row]), rows)
    shapes = dict(zip(rows, fits, strict=True))
    betas = map_in_order(
        lambda pair: fitter.expression(real.faces[pair[1]], shapes[pair[0]]).coefficients, pairs
    )
    # The name keys caches and checkpoints, so it must tell one set of guides from another.
    name = f"{model.name}, guided by {len(pairs)} real scans ({real.digest()})"
    return replace(model, name=name, guides=np.array(list(betas)))
