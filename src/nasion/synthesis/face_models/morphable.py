"""Morphable face models, widened by Gaussian-process deformations."""

import zlib
from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.fields import random_field

# Length scale and standard deviation, in mm, of each layer of deformation.
_SYMMETRIC_LAYERS = ((90.0, 1.6), (40.0, 0.9), (18.0, 0.5), (9.0, 0.22))
_ASYMMETRIC_LAYERS = ((60.0, 0.45), (16.0, 0.18))


@dataclass(frozen=True, eq=False, repr=False)
class MorphableModel:
    """A linear model of heads: mean + Σ α·shape + Σ β·expression.

    Everything is float32 in the canonical frame: millimetres, x to the subject's left, y up,
    z out of the face, and the mean's nose tip at zero.

    Attributes:
        name: What a model card credits. It also keys caches of generated people.
        mean_mm: (V, 3) vertices.
        triangles: (T, 3) int32.
        shape_mm: (K, V, 3) offsets for one standard deviation of each α.
        expression_mm: (E, V, 3) offsets for β = 1.
        expression_names: ARKit-style names where the expressions are blendshapes with β in
            0..1. A principal component, with β ~ N(0, 1), has an empty name or none.
        deformation: How strongly `deform` widens the population by default.
        guides: (G, E) coefficients fitted to real expressions, to mix into those drawn.
    """

    name: str
    mean_mm: Array
    triangles: Array
    shape_mm: Array
    expression_mm: Array
    expression_names: tuple[str, ...] = ()
    deformation: float = 1.0
    guides: Array | None = None

    @classmethod
    def from_arrays(
        cls,
        family: str,
        mean_mm: Array,
        triangles: Array,
        shape_mm: Array,
        expression_mm: Array,
        expression_names: tuple[str, ...] = (),
    ) -> "MorphableModel":
        """Check a file's arrays, put the foremost vertex at zero, and name them by checksum."""
        parts = [np.ascontiguousarray(a, np.float32) for a in (mean_mm, shape_mm, expression_mm)]
        mean, shape, expression = parts
        if not (
            mean.shape[1:] == triangles.shape[1:] == (3,)
            and shape.shape[1:] == expression.shape[1:] == mean.shape
            and all(part.size and np.isfinite(part).all() for part in (*parts, triangles))
            and 0 <= triangles.min() <= triangles.max() < len(mean)
        ):
            raise NasionError(f"The arrays of this {family} are not finite or do not fit together.")
        if not 80 < (width_mm := np.ptp(mean[:, 0])) < 600:
            raise NasionError(
                f"The mean head of this {family} is {width_mm:.3g} mm wide. Use the published "
                "file, in its own units."
            )
        checksum = zlib.crc32(expression.data, zlib.crc32(shape.data, zlib.crc32(mean.data)))
        mean = mean - mean[mean[:, 2].argmax()]
        rows = np.ascontiguousarray(triangles, np.int32)
        return cls(f"{family} ({checksum:08x})", mean, rows, shape, expression, expression_names)

    @property
    def blendshapes(self) -> Array:
        """(E,) whether each expression is a blendshape."""
        return np.array(self.expression_names or ("",) * len(self.expression_mm)) != ""

    @property
    def nose_tip(self) -> int:
        """The row of the nose tip's vertex."""
        return int(np.argmin(np.einsum("ij,ij->i", self.mean_mm, self.mean_mm)))

    def shape(self, alpha: Array) -> Array:
        """The (..., V, 3) offsets for shape coefficients (..., K)."""
        return np.tensordot(alpha.astype(np.float32), self.shape_mm, 1)

    def expression(self, beta: Array) -> Array:
        """The (..., V, 3) offsets for expression coefficients (..., E)."""
        return np.tensordot(beta.astype(np.float32), self.expression_mm, 1)

    def deform(self, rng: np.random.Generator) -> Array:
        """Draw (V, 3) offsets from a multi-scale, mostly mirror-symmetric Gaussian process.

        This is what makes the model a GPMM in the sense of Lüthi et al., "Gaussian Process
        Morphable Models": it reaches faces that the few people behind `shape_mm` do not span.
        """
        offsets = np.zeros_like(self.mean_mm)
        x = self.mean_mm[:, 0]
        for scale_mm, sigma_mm in _SYMMETRIC_LAYERS:
            folded = self.mean_mm.copy()
            folded[:, 0] = np.hypot(x, scale_mm / 4)  # |x|, without a crease at the midline.
            field = random_field(folded, scale_mm, rng)
            field[:, 0] *= x / np.hypot(x, scale_mm / 2)
            offsets += sigma_mm * field
        for scale_mm, sigma_mm in _ASYMMETRIC_LAYERS:
            offsets += sigma_mm * random_field(self.mean_mm, scale_mm, rng)
        return self.deformation * offsets

    def random_offsets(self, rng: np.random.Generator, people: int) -> Array:
        """Draw (people, V, 3) offsets from the mean."""
        offsets = self.shape(rng.normal(size=(people, len(self.shape_mm))))
        for person in offsets:
            person += self.deform(rng) + np.float32(rng.normal(0, 0.015)) * self.mean_mm
        return offsets
