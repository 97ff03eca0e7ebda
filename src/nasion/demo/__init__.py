"""A few generated people, and a walk through enrolment and identification with them.

The frames are from `nasion synth`; `make demo-people` makes others like them. Each person's second
frame is one that the default model matches, which not all of the later ones are.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from nasion.faces import find_face
from nasion.faces.picture import contact_sheet, face_picture, scan_picture
from nasion.gallery import Gallery
from nasion.recognition import Recognizer
from nasion.scans import Camera, read_scan

PEOPLE = Path(__file__).parent / "people"
CAMERA = Camera.load(PEOPLE / "camera.json")
_NAMES = ("Ada", "Ben", "Chloe", "Dev", "stranger")


def demo_scans() -> dict[str, list[Path]]:
    """Each person's depth frames. The first is frontal and neutral."""
    folders = sorted(PEOPLE.glob("person-*"))
    return {name: sorted(f.glob("*.png")) for name, f in zip(_NAMES, folders, strict=True)}


def run_demo(recognizer: Recognizer, say: Callable[[str], object]) -> Image.Image:
    """Enrol everyone but the stranger, identify a new frame of each, and draw the outcome."""
    enrolled, probes = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        Gallery(Path(folder, "demo.db"), recognizer) as gallery,
    ):
        for name, paths in list(demo_scans().items())[:-1]:
            face = find_face(read_scan(paths[0], CAMERA))
            gallery.enroll(name, face)
            enrolled.append((face_picture(face, 200), f"Enrolled: {name}"))
        say(f"Enrolled {', '.join(gallery.names())}: generated people, one depth frame each.")
        for name, paths in demo_scans().items():
            scan = read_scan(paths[1], CAMERA)
            face = find_face(scan)
            found = gallery.identify(face)
            best, answer = found.candidates[0], found.name or "unknown"
            say(
                f"New frame of {name + ':':10}{answer:8} "
                f"(score {best.score:.4f}, threshold {best.threshold:.4f})"
            )
            probes.append((scan_picture(scan, face, 200), f"Identified: {answer}"))
    return contact_sheet([enrolled, probes])
