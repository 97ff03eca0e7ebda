"""Identifying one frame among 100 people, from its file, in the library and on one core."""

import os
from functools import partial

from benchmarks.population import DATA
from benchmarks.speed import inputs
from benchmarks.speed.measuring import CORES, cost, row
from nasion import Gallery, NoFaceError, find_face, read_scan
from nasion.gallery import Sample
from nasion.recognition import shipped_models
from nasion.synthesis.dataset import CAMERA

PEOPLE, PROBES, ICP_PROBES = 100, 40, 8


def face_in(path):
    return find_face(read_scan(path, CAMERA))


def usable(paths):
    """The frames that show a face, since a refusal is no measure of an identification."""
    for path in paths:
        try:
            face_in(path)
        except NoFaceError:
            continue
        yield path


def rows(folder):
    enrolled = inputs.frames(inputs.dataset(folder, PEOPLE, 1, inputs.SMALL))
    probes = {"Kinect head crop, real": sorted(DATA.glob("kinect-six/*/*.png"))[::8]}
    for shape in (inputs.VGA, inputs.HD):
        scenes = inputs.dataset(folder, PROBES, 2, shape)
        probes[f"{inputs.size(shape)} scene"] = inputs.frames(scenes, "01")
    probes = {label: list(usable(paths)) for label, paths in probes.items() if paths}
    os.sched_setaffinity(0, CORES[:1])
    faces = [face_in(path) for path in enrolled]

    def identify(gallery, path):
        return gallery.identify(read_scan(path, CAMERA))

    ours = {}
    for model in shipped_models():
        (path := folder / f"identify-{model}.db").unlink(missing_ok=True)
        with Gallery(path, model) as gallery:
            for number, face in enumerate(faces):
                gallery.enroll(str(number), Sample(face.points_mm, gallery.recognizer.embed(face)))
            for label, paths in probes.items():
                ours[label, model] = cost(partial(identify, gallery), paths * 3)

    # Open3D comes last, so that its memory is not counted as Nasion's.
    os.environ["OMP_NUM_THREADS"] = "1"
    from benchmarks.icp import IcpFace

    prepared = [IcpFace(face.points_mm) for face in faces]

    def by_icp(path):
        return max(prepared, key=IcpFace(face_in(path).points_mm).score)

    for label, paths in probes.items():
        icp = cost(by_icp, paths[:: len(paths) // ICP_PROBES])
        for model in shipped_models():
            job = f"{label}, `{model}`: {1 / ours[label, model].seconds:.0f} frames a second"
            yield row(job, ours[label, model], "Open3D ICP", icp)
