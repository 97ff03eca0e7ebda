"""Fit a morphable model to neutral and expressive pairs: how close it comes, and a picture."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from nasion import Camera, Face
from nasion.arrays import Array
from nasion.evaluation.datasets import load_dataset
from nasion.faces.picture import BACKGROUND, contact_sheet, face_picture, save_picture
from nasion.geometry.radial import outermost, unproject
from nasion.geometry.voxels import local_planes
from nasion.synthesis.face_models.fitting import Fit, Fitter, on_face
from nasion.synthesis.face_models.loading import load_face_model
from nasion.training.data.real import RealFaces

SIZE, SHOWN, RANGE_MM = 200, 4, 5.0


def deviation(gaps_mm: Array) -> float:
    """The standard deviation, estimated from the median size so that outliers do not sway it."""
    return 1.4826 * float(np.median(np.abs(gaps_mm)))


def pictures(fitter: Fitter, face: Face, fit: Fit) -> list[tuple[Image.Image, str]]:
    """The scan, the fitted face, and the gaps: red where the scan lies outside the fit."""
    points = face.points_mm[on_face(face.points_mm)]
    gaps = fitter.gaps_mm(fit, points)
    share = np.clip(gaps / RANGE_MM, -1, 1)[:, None]
    colours = 255 - np.where(share > 0, share * (40, 215, 215), -share * (215, 155, 40))
    column, row = (35 + (points[:, :2] - (0, 5)) * (1, -1) / 3).astype(int).clip(0, 69).T
    dots = np.full((70, 70, 3), BACKGROUND, np.uint8)
    dots[row, column] = colours
    surface = unproject(outermost(fit.vertices_mm, fitter.triangles, 1.0, 256), 1.0).reshape(-1, 3)
    return [
        (face_picture(face, SIZE), "Scan"),
        (face_picture(Face(surface), SIZE), "Fit"),
        (Image.fromarray(dots).resize((SIZE, SIZE), 0), f"Gap: {deviation(gaps):.1f} mm"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--camera", type=Camera.load)
    parser.add_argument("--face-model", type=Path, help="by default, the built-in GPMM")
    parser.add_argument("--picture", type=Path, help="a PNG file; it shows the dataset's faces")
    args = parser.parse_args()
    dataset = load_dataset(args.dataset, args.camera)
    real, fitter = RealFaces.of(dataset, dataset.records), Fitter(load_face_model(args.face_model))
    shapes: dict[str, Fit] = {}
    fits, rows = [], []
    for face, subject in zip(real.faces, real.subjects, strict=True):
        if subject not in shapes:
            shapes[subject] = fitter.shape(face)
            continue
        fit = fitter.expression(face, shapes[subject])
        points = face.points_mm[on_face(face.points_mm)]
        gaps = fitter.gaps_mm(fit, points)
        scatter = local_planes(points, np.ones(len(points), np.float32), 10.0)[1][:, 0]
        unmoved = np.zeros_like(fit.coefficients), shapes[subject].vertices_mm
        before = fitter.gaps_mm(Fit(*unmoved, fit.rotation, fit.shift_mm), points)
        rms = np.sqrt(np.mean(gaps**2))
        rows.append([deviation(scatter), deviation(before), deviation(gaps), rms])
        fits.append((subject, face, fit))
    print(f"| {len(rows)} pairs | Median, mm | 90th percentile, mm |\n| --- | --- | --- |")
    names = (
        "Scan to its own planes",
        "Scan to the neutral fit",
        "Scan to the fit",
        "The same, RMS",
    )
    for name, (median, high) in zip(names, np.percentile(rows, [50, 90], axis=0).T, strict=True):
        print(f"| {name} | {median:.2f} | {high:.2f} |")
    if args.picture:  # The strongest expression of each of the first people.
        fits.sort(key=lambda entry: np.linalg.norm(entry[2].coefficients))
        strongest = {subject: (face, fit) for subject, face, fit in fits}
        columns = [pictures(fitter, *strongest[who]) for who in sorted(strongest)[:SHOWN]]
        save_picture(contact_sheet([list(row) for row in zip(*columns, strict=True)]), args.picture)


if __name__ == "__main__":
    main()
