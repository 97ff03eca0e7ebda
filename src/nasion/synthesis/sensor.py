"""What depth sensors do to a surface."""

from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.geometry.fields import blur
from nasion.geometry.jit import kernel

SENSOR_KINDS = ("time-of-flight", "stereo", "laser", "noisy-laser")
_EDGE_MM = 60.0  # A jump in depth from which two pixels lie on different things.


@dataclass(frozen=True)
class Sensor:
    """A sensor's errors on a face at its usual distance. The defaults make none.

    Attributes:
        pixel_mm: The width of a pixel on the face.
        blur_px: Gaussian smoothing of the surface, which also makes flying pixels at edges.
        flattening: Share of the relief lost to multipath and to scattering under the skin.
        squash: Share of all depth differences lost to light that scatters in the lens.
        slope_bias_mm: How much too far a surface reads when it is seen edge-on.
        bounce_mm: How much too far a surface reads that faces down, by multipath off the chest.
        bowl_mm: How much too far the surface reads 70 mm from the middle of the frame.
        warp_mm: Standard deviation of a bias that varies slowly across the frame.
        blotch_mm: Standard deviation of noise that neighbouring pixels share.
        blotch_px: The Gaussian width over which they share it.
        noise_mm: Standard deviation of noise in each pixel alone.
        slope_noise: How much both noises grow on a surface seen edge-on.
        step_mm: Depth quantisation.
        grazing_deg: The slope beyond which there is no reading.
        holes: Share of the readings lost in patches.
        flying: Share of the pixels beside the silhouette that land between it and what is behind.
        shear: The principal point's error in x and y over the focal length, as when a crop's
            middle is taken for it.
        shear_error: Standard deviation of that from one frame to the next.
        scale_error: Standard deviation of the focal length's relative error.
        focal_factor: The stated focal length over the true one.
        depth_factor: The stated depth unit over the true one.
        stereo_mm: Standard deviation of further blotches, as stereo matching leaves them.
        stereo_px: Their Gaussian width.
        filter_px: The Gaussian width of a filter that the noisy frame goes through.
        ghost_mm: The gap to a second copy of the surface, on which half of the pixels land.
    """

    pixel_mm: float = 1.5
    blur_px: float = 0.0
    flattening: float = 0.0
    squash: float = 0.0
    slope_bias_mm: float = 0.0
    bounce_mm: float = 0.0
    bowl_mm: float = 0.0
    warp_mm: float = 0.0
    blotch_mm: float = 0.0
    blotch_px: float = 1.0
    noise_mm: float = 0.0
    slope_noise: float = 0.0
    step_mm: float = 0.0
    grazing_deg: float = 90.0
    holes: float = 0.0
    flying: float = 0.0
    shear: tuple[float, float] = (0.0, 0.0)
    shear_error: float = 0.0
    scale_error: float = 0.0
    focal_factor: float = 1.0
    depth_factor: float = 1.0
    stereo_mm: float = 0.0
    stereo_px: float = 3.0
    filter_px: float = 0.0
    ghost_mm: float = 0.0


def random_sensor(kind: str, rng: np.random.Generator) -> Sensor:
    """Draw a sensor of one of `SENSOR_KINDS`.

    The time-of-flight ranges surround what real Kinect v2 frames of three people show: noise of
    1.2 mm shared over about a pixel, 0.5 mm more in each pixel, a flattening of 0.2, 12 mm of
    slope bias, 4 mm each of bounce and bowl, and a shear of 0.15 where frames were cropped without
    their intrinsics.
    """
    u = rng.uniform
    pixel_mm = u(3.0, 4.6) if rng.random() < 0.1 else None
    if kind == "time-of-flight":
        return Sensor(
            pixel_mm=pixel_mm or u(1.7, 3.0),
            blur_px=u(0.6, 1.2),
            flattening=u(0.08, 0.32),
            squash=u(-0.01, 0.1),
            slope_bias_mm=u(3, 16),
            bounce_mm=u(0, 5),
            bowl_mm=u(-1, 5),
            warp_mm=u(0.3, 0.8),
            blotch_mm=u(0.8, 1.5),
            blotch_px=u(0.8, 1.2),
            noise_mm=u(0.2, 0.7),
            slope_noise=u(0.3, 1.5),
            step_mm=1.0,
            grazing_deg=u(83, 95),
            flying=u(0, 1),
            shear=(rng.normal(0, 0.06), u(-0.12, 0.22)),
            shear_error=u(0.01, 0.04),
            scale_error=0.004,
        )
    if kind == "stereo":
        return Sensor(
            pixel_mm=pixel_mm or u(1.2, 2.6),
            blur_px=u(0.4, 2.0),
            flattening=u(0, 0.1),
            slope_bias_mm=u(-1, 2),
            warp_mm=u(0.2, 1.0),
            blotch_mm=u(0.2, 1.7),
            blotch_px=u(1.0, 3.5),
            noise_mm=u(0, 0.6),
            slope_noise=u(0, 2),
            step_mm=rng.choice([0.125, 1.0, 1.0, 2.0, 3.0]),
            grazing_deg=u(62, 82),
            holes=u(0, 0.08) * (rng.random() < 0.5),
            shear_error=u(0, 0.03),
            scale_error=0.008,
        )
    return Sensor(
        pixel_mm=pixel_mm or u(1.2, 2.6),
        blur_px=u(0, 0.7),
        warp_mm=u(0.05, 0.4),
        noise_mm=u(0.5, 9) if kind == "noisy-laser" else u(0, 0.4),
        grazing_deg=u(72, 100),
        holes=u(0, 0.05) * (rng.random() < 0.3),
        scale_error=0.003,
    )


@kernel
def _facing(depth_mm: Array, pixel_mm: float) -> Array:
    """The cosine of the surface's slope at each pixel."""
    facing = np.ones_like(depth_mm)
    for row in range(1, depth_mm.shape[0] - 1):
        for column in range(1, depth_mm.shape[1] - 1):
            du = (depth_mm[row, column + 1] - depth_mm[row, column - 1]) / (2 * pixel_mm)
            dv = (depth_mm[row + 1, column] - depth_mm[row - 1, column]) / (2 * pixel_mm)
            facing[row, column] = 1.0 / np.sqrt(1.0 + du * du + dv * dv)
    return facing


@kernel
def _filtered(z: Array, seen: Array, sigma_px: float, edge_mm: float) -> Array:
    """A Gaussian filter along rows and then columns, which stops at holes and at jumps in depth."""
    reach = int(2.5 * sigma_px + 0.5)
    taps = np.exp(-0.5 * (np.arange(reach + 1) / sigma_px) ** 2)
    for _ in range(2):
        smooth = np.empty_like(z)
        for row in range(z.shape[0]):
            for column in range(z.shape[1]):
                total, shift = 1e-9, 0.0
                for other in range(max(column - reach, 0), min(column + reach + 1, z.shape[1])):
                    gap = z[row, other] - z[row, column]
                    tap = taps[abs(other - column)] * (seen[row, other] and abs(gap) < edge_mm)
                    total, shift = total + tap, shift + tap * gap
                smooth[row, column] = z[row, column] + shift / total
        z, seen = smooth.T.copy(), seen.T.copy()
    return z


def _multipath(z: Array, facing: Array, sensor: Sensor) -> Array:
    """The depth that light from the rest of the body adds to each pixel of a face."""
    down = np.maximum(np.gradient(z, np.float32(sensor.pixel_mm), axis=0) * facing, 0)
    y, x = ((np.arange(n, dtype=np.float32) - n / 2) * (sensor.pixel_mm / 70) for n in z.shape)
    bowl = np.minimum(y[:, None] ** 2 + x**2 / 2, 2)
    return np.float32(sensor.bounce_mm) * np.minimum(down, 1) + np.float32(sensor.bowl_mm) * bowl


def _smooth_noise(shape: tuple[int, ...], sigma_px: float, rng: np.random.Generator) -> Array:
    """Unit noise that is correlated over `sigma_px`."""
    white = (rng.random(shape, np.float32) - np.float32(0.5)) * np.float32(12**0.5)
    return blur(white, sigma_px) * np.float32(2 * np.sqrt(np.pi) * sigma_px)


def measure(depth_mm: Array, face_mm: float, sensor: Sensor, rng: np.random.Generator) -> Array:
    """The frame that the sensor reports for an exact one; both are float32 with 0 for none.

    Args:
        depth_mm: The exact frame.
        face_mm: The distance of the face, which sets apart the background.
        sensor: The errors to make. Shear and scale are the camera's, and are not made here.
        rng: The source of noise.
    """
    shape, seen = depth_mm.shape, depth_mm > 0
    z = depth_mm - np.float32(face_mm)

    def smoothed(weight: Array, sigma_px: float) -> Array:
        return blur(z * weight, sigma_px) / (blur(weight, sigma_px) + np.float32(1e-9))

    # Nearer things return more light, and so they dominate a pixel that spans an edge.
    light = seen * np.exp(-np.clip(z, 0, 400) / np.float32(_EDGE_MM))
    if sensor.flattening:
        scattered = smoothed(light, rng.uniform(8, 14) / sensor.pixel_mm)
        share = sensor.flattening * rng.uniform(0.85, 1.15)
        z += np.float32(share) * np.clip(scattered - z, -25, 25)
    z *= np.float32(1 - sensor.squash)
    if sensor.blur_px >= 0.3:
        z = smoothed(light, sensor.blur_px)
    facing = _facing(z, sensor.pixel_mm)
    slope = 1 - facing
    if sensor.bounce_mm or sensor.bowl_mm:
        z += _multipath(z, facing, sensor)
    noise = np.float32(sensor.noise_mm) * rng.standard_normal(shape, np.float32)
    if sensor.blotch_mm:
        noise += np.float32(sensor.blotch_mm) * _smooth_noise(shape, sensor.blotch_px, rng)
    if sensor.stereo_mm:
        z += np.float32(sensor.stereo_mm) * _smooth_noise(shape, sensor.stereo_px, rng)
    z += noise * (1 + np.float32(sensor.slope_noise) * slope * slope)
    z += np.float32(sensor.slope_bias_mm * rng.uniform(0.75, 1.25)) * slope
    for scale_mm, share in ((35, 1.0), (12, 0.6)):
        z += np.float32(share * sensor.warp_mm) * _slow_noise(
            shape, scale_mm / sensor.pixel_mm, rng
        )
    seen &= facing >= np.cos(np.radians(sensor.grazing_deg))
    if sensor.holes:
        patches = _slow_noise(shape, rng.uniform(4, 15) / sensor.pixel_mm, rng)
        seen &= patches > np.quantile(patches[::4, ::4], sensor.holes)
    if sensor.flying:
        nearby = blur(light, 1.0)
        rim = (nearby > 2 * light + 0.01) | (nearby < 0.7 * light)
        rim &= rng.random(shape, np.float32) < sensor.flying
        z[rim] = smoothed(light, 1.0)[rim] + rng.exponential(18, np.count_nonzero(rim))
        seen |= rim
    if sensor.filter_px:
        z = _filtered(z, seen, sensor.filter_px, rng.uniform(15, 60))
    if sensor.ghost_mm:
        ghost = np.roll(
            z, rng.normal(0, sensor.ghost_mm / sensor.pixel_mm / 2, 2).astype(int), (0, 1)
        )
        ghost += np.float32(rng.uniform(0.5, 1) * sensor.ghost_mm)
        z = np.where((rng.random(shape) < 0.5) & (np.abs(ghost - z) < _EDGE_MM), ghost, z)
    z += np.float32(face_mm)
    if sensor.step_mm:
        z = np.round(z / np.float32(sensor.step_mm)) * np.float32(sensor.step_mm)
    return np.where(seen, z, np.float32(0))


def _slow_noise(shape: tuple[int, ...], scale_px: float, rng: np.random.Generator) -> Array:
    """Unit noise as a sum of Gaussian bumps `scale_px` apart, cheaper than a wide blur."""

    def bumps(length: int) -> Array:
        centres = np.arange(-rng.random(), length / scale_px + 1, dtype=np.float32)
        squares = (
            np.arange(length, dtype=np.float32)[:, None] / np.float32(scale_px) - centres
        ) ** 2
        return np.exp(-np.minimum(squares, 20)) / np.float32(1.12)

    down, across = bumps(shape[0]), bumps(shape[1])
    return down @ rng.standard_normal((down.shape[1], across.shape[1]), np.float32) @ across.T
