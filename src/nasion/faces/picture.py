"""Shaded pictures of scans and faces."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.faces.face import Face
from nasion.faces.surface import SEEN, surface_map
from nasion.files import check_output, write_atomically
from nasion.geometry.fields import blur
from nasion.geometry.meshes import grid_triangles, rasterise, sample_surface, triangle_areas
from nasion.geometry.radial import CENTRE_Z_MM, unproject
from nasion.scans import Scan

BACKGROUND = (22, 26, 34)
_SKIN = np.array([232, 222, 208])
_LIGHT = np.array([-0.35, 0.45, 0.82])
_MARK = (255, 96, 64)
_MADE_BY_NASION = b"Software\0Nasion"


def _shade(height_mm: Array, pixel_mm: float) -> Image.Image:
    """Light a height map in which zero is empty."""
    seen = (height_mm > 0).astype(np.float32)
    down, right = np.gradient(blur(height_mm, 1.2) / (blur(seen, 1.2) + 1e-6), pixel_mm)
    lit = (-right * _LIGHT[0] + down * _LIGHT[1] + _LIGHT[2]) / np.sqrt(1 + right**2 + down**2)
    colour = (0.15 + 0.85 * lit.clip(0, 1))[..., None] * _SKIN
    return Image.fromarray(np.where(seen[..., None], colour, BACKGROUND).astype(np.uint8))


def face_picture(face: Face, size: int = 256) -> Image.Image:
    """The aligned face from the front."""
    surface = surface_map(face, 80)
    radius_mm = np.nan_to_num(surface.height_mm) - np.float32(CENTRE_Z_MM)
    pixel_mm = 210 / size
    x, y, z = unproject(radius_mm, surface.step_mm).reshape(-1, 3).T
    projected = np.stack([size / 2 + x / pixel_mm, size / 2 - (y - 5) / pixel_mm, z + 500], axis=1)
    height = np.zeros((size, size), np.float32)
    rasterise(projected, grid_triangles(surface.density >= SEEN), height)
    return _shade(height, pixel_mm)


def scan_picture(scan: Scan, face: Face, size: int = 256) -> Image.Image:
    """The scan around the face with its nose tip marked, a depth frame as its camera saw it."""
    points = (scan.points + scan.origin) * face.unit_mm - face.nose_tip_mm
    points = (points @ (np.diag([1.0, -1, -1]) if scan.camera else face.rotation)).astype("f4")
    half_mm, cells = 200.0, 100
    if scan.triangles is not None:
        near = scan.triangles[(np.abs(points).max(axis=1) < 2 * half_mm)[scan.triangles].all(1)]
        points = sample_surface(points, near, triangle_areas(points, near) / 2)
    points = points[(np.abs(points) < (half_mm, half_mm, 450)).all(axis=1)]
    column, row = ((half_mm + points[:, :2] * (1, -1)) * cells / (2 * half_mm)).astype(int).T
    height = np.zeros((cells, cells), np.float32)
    np.maximum.at(height, (row, column), points[:, 2] + 500)
    picture = _shade(height, 2 * half_mm / cells).resize((size, size), Image.Resampling.BICUBIC)
    ImageDraw.Draw(picture).circle((size / 2, size / 2), size / 60, outline=_MARK, width=2)
    return picture


def contact_sheet(rows: list[list[tuple[Image.Image, str]]]) -> Image.Image:
    """Pictures of one size in rows, each above its caption."""
    width, height = rows[0][0][0].width, rows[0][0][0].height + 36
    sheet = Image.new("RGB", (width * max(map(len, rows)), height * len(rows)), BACKGROUND)
    draw = ImageDraw.Draw(sheet)
    for y, row in enumerate(rows):
        for x, (picture, caption) in enumerate(row):
            sheet.paste(picture, (x * width, y * height))
            draw.text(
                ((x + 0.5) * width, (y + 1) * height - 18), caption, anchor="mm", font_size=15
            )
    return sheet


def check_picture(path: Path, *, overwrite: bool = False) -> None:
    """Refuse, before any long work, a name that `save_picture` would refuse."""
    if path.suffix.lower() != ".png":
        raise NasionError(f"The picture's name must end in .png, unlike {path}.")
    check_output(path, overwrite=overwrite, mark=_MADE_BY_NASION)


def save_picture(picture: Image.Image, path: Path, *, overwrite: bool = False) -> None:
    """Write a PNG file that only its owner can read. It may replace an earlier one of ours."""
    check_picture(path, overwrite=overwrite)
    (chunks := PngInfo()).add(b"tEXt", _MADE_BY_NASION)
    picture.save(content := io.BytesIO(), "PNG", pnginfo=chunks)
    write_atomically(path, content.getvalue())
