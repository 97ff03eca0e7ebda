"""Where two faces differ, in millimetres."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from nasion.arrays import Array, unit
from nasion.errors import NoFaceError
from nasion.faces.average import average_face, central
from nasion.faces.face import Face
from nasion.faces.picture import BACKGROUND, contact_sheet, face_picture
from nasion.faces.surface import surface_map
from nasion.geometry.fields import blur
from nasion.geometry.meshes import grid_triangles
from nasion.geometry.radial import CENTRE_Z_MM, unproject

_SCALE_MM = 5.0  # The same in every picture, so that two pictures can be compared.


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """The first of two faces on a grid, and how far it stands out from the second.

    Attributes:
        points_mm: (64, 64, 3) the first face, registered to the average; NaN where it is unseen.
        distance_mm: (64, 64) along the surface's normal, positive where the first face lies
            outside the second; NaN where either is unseen.
        skin: (64, 64) the cells from brow to chin that both show, over which the figures are taken.
    """

    points_mm: Array
    distance_mm: Array
    skin: Array

    def figures(self) -> dict[str, float]:
        """The mean, the root mean square and the 95th percentile of the unsigned distance."""
        if not len(sizes := np.abs(self.distance_mm[self.skin])):
            raise NoFaceError("The two scans show no part of the face in common.")
        return {
            "mean_mm": float(sizes.mean()),
            "rms_mm": float(np.sqrt(np.mean(sizes**2))),
            "p95_mm": float(np.quantile(sizes, 0.95)),
        }


def difference_map(first: Face, second: Face) -> Difference:
    """Register both faces rigidly to the average face, and measure from one to the other."""
    own, other = surface_map(first), surface_map(second)
    step_mm, average = own.step_mm, average_face()
    radius = average.window(len(own.density)) + blur((own.offset_mm + other.offset_mm) / 2, 1.5)
    between = unproject(radius, step_mm)
    normals = unit(np.cross(*np.gradient(between, axis=(0, 1))))
    facing = np.abs(np.sum(normals * (unproject(radius + 1, step_mm) - between), axis=-1))
    distance = (own.residual_mm - other.residual_mm) * facing
    skin = np.isfinite(distance) & (central(average.weight) > 0)
    return Difference(unproject(own.height_mm - CENTRE_Z_MM, step_mm), distance, skin)


def difference_picture(first: Face, second: Face, size: int = 384) -> Image.Image:
    """Both faces, and their `difference_map` with its scale and figures."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    difference = difference_map(first, second)
    caption = "Mean {mean_mm:.1f} mm; 95% within {p95_mm:.1f} mm".format(**difference.figures())
    figure = Figure((1, 1), size, facecolor=np.divide(BACKGROUND, 255).tolist())
    canvas, axes = FigureCanvasAgg(figure), figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-105, 105), ylim=(-100, 110))
    axes.set_axis_off()
    x, y, _ = np.nan_to_num(difference.points_mm).reshape(-1, 3).T
    triangles, values = grid_triangles(difference.skin), np.nan_to_num(difference.distance_mm)
    if len(triangles):
        scale = {"cmap": "RdBu_r", "vmin": -_SCALE_MM, "vmax": _SCALE_MM}
        colours = axes.tripcolor(x, y, triangles, values.ravel(), shading="gouraud", **scale)  # type: ignore[call-overload]
        place = figure.add_axes((0.15, 0.945, 0.7, 0.025))
        bar = figure.colorbar(colours, place, orientation="horizontal")
        labels = f"{_SCALE_MM:g} mm inside", "0", f"{_SCALE_MM:g} mm outside"
        bar.set_ticks([-_SCALE_MM, 0, _SCALE_MM], labels=labels)
        bar.outline.set_linewidth(0)
        place.tick_params(labelsize=2.6, labelcolor="white", length=0, pad=0.8)
    canvas.draw()
    coloured = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    views = [(face_picture(first, size), "First"), (face_picture(second, size), "Second")]
    return contact_sheet([[*views, (coloured, caption)]])
