"""Identifying one frame among 100 people, from its file, in the library and on one core."""

import os
from functools import partial
from itertools import cycle, islice

from benchmarks.population import DATA
from benchmarks.speed import inputs
from benchmarks.speed.measuring import CORES, cost, in_turn, row
from nasion import Gallery, NoFaceError, find_face, read_scan
from nasion.gallery import Sample
from nasion.recognition import shipped_models
from nasion.synthesis.dataset import CAMERA

PEOPLE, PROBES, ICP_PROBES, ROUNDS = 100, 40, 3, 7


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

    galleries, peak_mb = {}, {}
    for model in shipped_models():
        (path := folder / f"identify-{model}.db").unlink(missing_ok=True)
        galleries[model] = gallery = Gallery(path, model)
        for number, face in enumerate(faces):
            sample = Sample(face.points_mm, gallery.recognizer.embed(face))
            gallery.enroll(str(number), sample, force=True)
        for label, paths in probes.items():
            peak_mb[label, model] = cost(partial(identify, gallery), paths).peak_mb

    # Open3D comes only now, so that its memory is not counted as Nasion's.
    os.environ["OMP_NUM_THREADS"] = "1"
    from benchmarks.icp import IcpFace

    prepared = [IcpFace(face.points_mm) for face in faces]

    def by_icp(paths):
        def search(path):
            return max(prepared, key=IcpFace(face_in(path).points_mm).score)

        return cost(search, list(islice(paths, ICP_PROBES)), warm=False)

    for label, paths in probes.items():
        runs = [partial(cost, partial(identify, gallery), paths) for gallery in galleries.values()]
        icp, *costs = in_turn(partial(by_icp, cycle(paths[::2])), *runs, rounds=ROUNDS)
        for model, ours in zip(galleries, costs, strict=True):
            job = f"{label}, `{model}`: {1 / ours.seconds:.0f} frames a second"
            yield row(job, ours._replace(peak_mb=peak_mb[label, model]), "Open3D ICP", icp)
