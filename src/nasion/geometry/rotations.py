"""Rotations as 3 x 3 matrices that act on column vectors."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel


@kernel
def rotvec_to_matrix(x: float, y: float, z: float) -> Array:
    """The rotation about the axis (x, y, z) by its length in radians (Rodrigues' formula)."""
    angle = max(np.sqrt(x * x + y * y + z * z), 1e-12)
    x, y, z = x / angle, y / angle, z / angle
    s, c = np.sin(angle), np.cos(angle)
    t = 1.0 - c
    return np.array(
        (
            (c + t * x * x, t * x * y - s * z, t * x * z + s * y),
            (t * x * y + s * z, c + t * y * y, t * y * z - s * x),
            (t * x * z - s * y, t * y * z + s * x, c + t * z * z),
        )
    )


def facing(forward: Array, up: Array) -> Array:
    """The rotation whose z lies along `forward`, and whose y lies as near to `up` as it can."""
    z = forward / np.sqrt(forward @ forward)
    y = up - (up @ z) * z
    y /= np.sqrt(y @ y)
    x = y[1] * z[2] - y[2] * z[1], y[2] * z[0] - y[0] * z[2], y[0] * z[1] - y[1] * z[0]
    return np.array([x, y, z]).T.copy()


def head_rotation(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Array:
    """Turn about y, nod about x, then roll about z, all three being fixed axes."""
    yaw, pitch, roll = np.radians([yaw_deg, pitch_deg, roll_deg])
    return (
        rotvec_to_matrix(0.0, 0.0, roll)
        @ rotvec_to_matrix(pitch, 0.0, 0.0)
        @ rotvec_to_matrix(0.0, yaw, 0.0)
    )


def random_rotation(rng: np.random.Generator) -> Array:
    """A rotation drawn uniformly."""
    q, r = np.linalg.qr(rng.normal(size=(3, 3)))
    q *= np.sign(np.diag(r))
    return q * np.linalg.det(q)


def angle_between_deg(a: Array, b: Array) -> float:
    """The angle of the rotation that takes one rotation to the other."""
    return float(np.degrees(np.arccos(np.clip((np.sum(a * b) - 1) / 2, -1, 1))))
