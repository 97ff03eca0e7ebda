"""`nasion enroll`, `identify` and `verify`."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.gallery import GalleryModelOption, GalleryOption, NameArgument, open_gallery, report
from nasion.cli.options import (
    FAILURE,
    NO_MATCH,
    CameraOption,
    JsonOption,
    RateOption,
    faces_in,
    load_camera,
    progress,
    say_json,
    warn,
)
from nasion.errors import NasionError
from nasion.parallel import try_each, try_each_forked

if TYPE_CHECKING:
    from nasion.gallery import Enrolment, Identification, Sample

ScansArgument = Annotated[list[Path], typer.Argument(help="Scans, videos or folders of frames.")]


def register(app: typer.Typer) -> None:
    for command in (enroll, identify, verify):
        app.command()(command)


def enroll(
    location: GalleryOption,
    name: Annotated[str | None, typer.Argument(help="The person's name.")] = None,
    scans: Annotated[list[Path] | None, typer.Argument(help="Scans of that person.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--folder", help="A folder with a subfolder for each person.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Erase the scans that the person has.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Store scans that do not look like the same person.")
    ] = False,
    camera_name: CameraOption = None,
    model: GalleryModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store a new person, or more scans of an enrolled one."""
    from nasion.gallery.frames import map_frames
    from nasion.gallery.names import clean_name
    from nasion.scans.reading import FRAME_SUFFIXES, read_scans, scan_suffix

    if name is not None and scan_suffix(name) and Path(name).is_file():
        raise NasionError(f"{name} is a scan. Give the person's name first, then their scans.")
    if folder is not None and name is None:
        files, failed = _files_by_person(folder)
    elif folder is None and name is not None and scans:
        files, failed = [(clean_name(name), path) for path in scans], False
    else:
        raise NasionError("Give a name and its scans, or else --folder with a subfolder a person.")
    camera = load_camera(camera_name)
    if camera is None and all(scan_suffix(path) in FRAME_SUFFIXES for _, path in files):
        next(read_scans(files[0][1]))  # Says once that they need a camera, and makes no gallery.

    with open_gallery(location, model, create=True) as gallery:
        gallery.prepare()
        outcomes = try_each_forked(lambda file: map_frames(gallery.sample, file[1], camera), files)
        finished = zip(files, progress(outcomes, "Enrolling", len(files)), strict=True)
        for person, group in groupby(finished, key=lambda pair: pair[0][0]):
            samples: list[tuple[Path, Sample]] = []
            for (_, path), outcome in group:
                if isinstance(outcome, NasionError):
                    failed = _fail(as_json, outcome, name=person, scan=str(path))
                else:
                    samples += [(path, sample) for sample in outcome]
            if not samples:
                continue
            try:
                done = gallery.enroll(person, [s for _, s in samples], replace=replace, force=force)
            except NasionError as error:
                failed = _fail(as_json, f"{person}: {error}", name=person)
                continue
            for path in dict.fromkeys(samples[i][0] for i in done.left_out):
                warn(f"{path}: It does not look like the other scans; --force would store it.")
                failed = True
            _report_enrolment(done, as_json)
    raise typer.Exit(FAILURE if failed else 0)


def identify(
    scans: ScansArgument,
    location: GalleryOption,
    top: Annotated[int, typer.Option("--top", min=1, help="Candidates in the JSON.")] = 5,
    fuse: Annotated[
        bool, typer.Option("--fuse", help="The scans show one person; give one answer.")
    ] = False,
    camera_name: CameraOption = None,
    model: GalleryModelOption = None,
    rate: RateOption = 1e-3,
    as_json: JsonOption = False,
) -> None:
    """Say who each scan shows. The exit status is 1 if any is unknown."""
    camera = load_camera(camera_name)
    probes = [scans] if fuse else [[path] for path in scans]
    failed = unknown = False
    with open_gallery(location, model, rate) as gallery:
        gallery.prepare()

        def search(paths: list[Path]) -> "tuple[Identification, int]":
            faces = faces_in(paths, camera)
            return gallery.identify(faces, top), max(face.others for face in faces)

        for paths, outcome in zip(probes, try_each(search, probes), strict=True):
            label = " + ".join(map(str, paths))
            if isinstance(outcome, NasionError):
                failed = _fail(as_json, outcome, scan=label, name=None)
                continue
            found, others = outcome
            unknown |= found.name is None
            answer = {"scan": label} | asdict(found) | {"others": others}
            report(as_json, answer, f"{label}: {_describe(found)}")
    raise typer.Exit(FAILURE if failed else NO_MATCH if unknown else 0)


def verify(
    name: NameArgument,
    scans: ScansArgument,
    location: GalleryOption,
    camera_name: CameraOption = None,
    model: GalleryModelOption = None,
    rate: RateOption = 1e-3,
    as_json: JsonOption = False,
) -> None:
    """Say whether a scan, or several fused, shows this person. The exit status is 1 if not."""
    camera = load_camera(camera_name)
    with open_gallery(location, model, rate) as gallery:
        result = gallery.verify(name, faces_in(scans, camera))
    answer = f"This is {name}" if result.match else f"This does not match {name}"
    text = f"{answer} (score {result.score:.4f}, threshold {result.threshold:.4f})."
    numbers = {"score": result.score, "threshold": result.threshold, "match": result.match}
    report(as_json, {"name": name} | numbers, text)
    raise typer.Exit(0 if result.match else NO_MATCH)


def _files_by_person(folder: Path) -> tuple[list[tuple[str, Path]], bool]:
    """Each person's scan files and folders of frames, and whether somebody has none."""
    from nasion.scans import scan_files
    from nasion.scans.files import subfolders

    files, failed = [], False
    for person in subfolders(folder):
        paths = scan_files(person) + subfolders(person)
        files += [(person.name, path) for path in paths]
        if not paths:
            warn(f"{person}: It holds no scans.")
            failed = True
    if not files:
        raise NasionError(
            f"{folder} must hold a subfolder for each person, with their scans in it."
        )
    if loose := scan_files(folder):
        warn(f"Scans outside any person's subfolder were not enrolled, such as {loose[0]}.")
    return files, failed


def _fail(as_json: bool, error: object, **about: str | None) -> bool:
    warn(error)
    if as_json:
        say_json(about | {"error": str(error)})
    return True


def _report_enrolment(done: "Enrolment", as_json: bool) -> None:
    for warning in done.warnings:
        warn(f"{done.name}: {warning}")
    counts = f"{done.added} new, {done.scans} in all"
    report(
        as_json,
        asdict(done),
        f"Enrolled {done.name} (scans: {counts}; quality {done.quality:.2f}).",
    )


def _describe(found: "Identification") -> str:
    if not found.candidates:
        return "unknown (nobody is enrolled)"
    best = found.candidates[0]
    if found.ambiguous:
        return "unknown (two enrolled people match about equally)"
    score = "score" if found.name else "best score"
    return f"{found.name or 'unknown'} ({score} {best.score:.4f}, threshold {best.threshold:.4f})"
