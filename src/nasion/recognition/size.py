"""Find out whether a face that does not match would do so at another size."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nasion.errors import NoFaceError
from nasion.faces import Face
from nasion.recognition.recognizer import Recognizer
from nasion.recognition.templates import Template

_FACTORS = np.exp([-0.3, -0.24, -0.18, -0.12, -0.06, 0.06, 0.12, 0.18, 0.24, 0.3]).tolist()


def size_notice(
    recognizer: Recognizer, face: Face, chance_of: Callable[[Template], float]
) -> str | None:
    """A sentence for the operator, if size alone keeps the face from matching. It is no match.

    A mesh is tried at other scales, and a depth frame also with other focal lengths. The tries
    share the false match rate.

    Args:
        chance_of: The false match probability of a template, against whomever it should match.
    """
    tries = [(factor, False) for factor in _FACTORS]
    if face.camera:
        tries += [(factor, True) for factor in _FACTORS]
    chances: dict[float, float] = {}
    for factor, lateral in tries:
        scales = 1 / np.array([factor, factor, 1 if lateral else factor])
        stretch = (face.rotation.T * scales @ face.rotation).astype(np.float32)
        with suppress(NoFaceError):
            resized = replace(face, points_mm=face.points_mm @ stretch)
            chances[factor] = min(chance_of(recognizer.embed(resized)), chances.get(factor, 1))
    if min(chances.values(), default=1) * len(tries) > recognizer.false_match_rate:
        return None
    factor = min(chances, key=chances.__getitem__)
    check = "the focal length and depth unit of both cameras" if face.camera else "both scales"
    return (
        f"The shape fits, but the size does not: this face is about {abs(factor - 1):.0%} "
        f"{'larger' if factor > 1 else 'smaller'}. Check {check}."
    )
