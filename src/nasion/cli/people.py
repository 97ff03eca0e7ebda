"""`nasion enroll`, `identify` and `verify`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.gallery import GalleryModelOption, GalleryOption, NameArgument, open_gallery
from nasion.cli.gallery.opening import ForceOption
from nasion.cli.inputs import reads_scans, require_camera
from nasion.cli.options import (
    FAILURE,
    NO_MATCH,
    JsonOption,
    RateOption,
    evidence,
    progress,
    report,
    say_json,
    seen_with,
    template_of,
    warn,
)
from nasion.cli.size_notice import warn_of_size
from nasion.cli.watch import FpsOption, SizeOption, guide, source_of
from nasion.errors import MixtureError, NasionError
from nasion.parallel import try_each, try_each_forked

if TYPE_CHECKING:
    from nasion.gallery import Enrolment, Gallery, Identification, Sample
    from nasion.scans import Reading

ScansArgument = Annotated[list[Path], typer.Argument(help="Scans, videos or folders of frames.")]


def register(app: typer.Typer) -> None:
    for command in (enroll, identify, verify):
        app.command()(command)


@reads_scans
def enroll(
    location: GalleryOption,
    name: Annotated[str | None, typer.Argument(help="The person's name.")] = None,
    scans: Annotated[list[Path] | None, typer.Argument(help="Scans of that person.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--folder", help="A folder with a subfolder for each person.")
    ] = None,
    guided: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Ask for a head turn before a source of `watch`."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Erase the scans that the person has.")
    ] = False,
    force: ForceOption = False,
    fps: FpsOption = 30.0,
    size: SizeOption = None,
    model: GalleryModelOption = None,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Store a new person, or more scans of an enrolled one."""
    from nasion.gallery import ConflictError
    from nasion.gallery.names import clean_name
    from nasion.live.choosing import frames_to_enrol
    from nasion.scans.reading import scan_suffix

    if name is not None and scan_suffix(name) and Path(name).is_file():
        raise NasionError(f"{name} is a scan. Give the person's name first, then their scans.")
    if guided is not None:
        if name is None or scans or folder:
            raise NasionError("With --guided, give a name and no other scans.")
        name = clean_name(name)
        with (
            source_of(guided, reading, fps, size) as moments,
            open_gallery(location, model, create=True) as gallery,
        ):
            enrolment, seen = guide(gallery, moments)
            try:
                done = enrolment.enroll(name, replace=replace, force=force)
            except NasionError as error:
                _fail(as_json, error, name=name)
                raise typer.Exit(FAILURE) from None
        _report_enrolment(done, seen, as_json)
        return
    if folder is not None and name is None:
        files, failed = _files_by_person(folder)
    elif folder is None and name is not None and scans:
        files, failed = [(clean_name(name), path) for path in scans], False
    else:
        raise NasionError("Give a name and its scans, or else --folder with a subfolder a person.")
    require_camera([path for _, path in files], reading)

    with open_gallery(location, model, create=True) as gallery:
        _ = gallery.recognizer  # Loaded once, and a wrong model is refused once.
        outcomes = try_each_forked(
            lambda file: frames_to_enrol(gallery, file[1], reading, force=force), files
        )
        finished = zip(files, progress(outcomes, "Enrolling", len(files)), strict=True)
        for person, group in groupby(finished, key=lambda pair: pair[0][0]):
            samples: list[tuple[Path, Sample]] = []
            whole, cameras = True, dict[str, None]()
            for (_, path), outcome in group:
                if isinstance(outcome, NasionError):
                    failed, whole = _fail(as_json, outcome, name=person, scan=str(path)), False
                else:
                    samples += [(path, sample) for sample in outcome[0]]
                    cameras |= dict.fromkeys(outcome[1])
            if not samples:
                continue
            try:
                if replace:
                    _check_replacement(gallery, samples, whole=whole, force=force)
                done = gallery.enroll(person, [s for _, s in samples], replace=replace, force=force)
            except NasionError as error:
                if isinstance(error, ConflictError):
                    _explain_conflict(gallery, person, samples[0], reading)
                failed = _fail(
                    as_json, NasionError(f"{person}: {error}", error.reason), name=person
                )
                continue
            failed |= _loses_a_file(samples, done.left_out)
            _report_enrolment(done, list(cameras), as_json)
    raise typer.Exit(FAILURE if failed else 0)


@reads_scans
def identify(
    scans: ScansArgument,
    location: GalleryOption,
    top: Annotated[int, typer.Option("--top", min=1, help="Candidates in the JSON.")] = 5,
    fuse: Annotated[
        bool, typer.Option("--fuse", help="The scans show one person; give one answer.")
    ] = False,
    model: GalleryModelOption = None,
    rate: RateOption = 1e-3,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Say who each scan shows. The exit status is 1 if any is unknown."""
    probes = [scans] if fuse else [[path] for path in scans]
    failed = unknown = False
    with open_gallery(location, model, rate) as gallery:
        recognizer = gallery.recognizer

        def search(paths: list[Path]) -> "tuple[Identification, dict[str, list[str]]]":
            template, notes = template_of(paths, reading, recognizer)
            return gallery.identify(template, top), notes

        for paths, outcome in zip(probes, try_each(search, probes), strict=True):
            label = " + ".join(map(str, paths))
            if isinstance(outcome, NasionError):
                failed = _fail(as_json, outcome, scan=label, name=None)
                continue
            found, notes = outcome
            if not (found.name or found.ambiguous or found.expired or unknown):
                # Only for the first unknown scan, since it takes twenty embeddings.
                warn_of_size(paths[0], reading, recognizer, gallery.false_match_probability)
            unknown |= found.name is None
            answer = {"scan": label} | asdict(found) | notes
            report(as_json, answer, f"{label}: {_describe(found)}{seen_with(notes['cameras'])}")
    raise typer.Exit(FAILURE if failed else NO_MATCH if unknown else 0)


@reads_scans
def verify(
    name: NameArgument,
    scans: ScansArgument,
    location: GalleryOption,
    model: GalleryModelOption = None,
    rate: RateOption = 1e-3,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Say whether a scan, or several fused, shows this person. The exit status is 1 if not."""
    with open_gallery(location, model, rate) as gallery:
        template, notes = template_of(scans, reading, gallery.recognizer)
        result = gallery.verify(name, template)
        if result.score < result.threshold:
            chance_of = partial(gallery.false_match_probability, name=name)
            warn_of_size(scans[0], reading, gallery.recognizer, chance_of)
    answer = f"This is {name}" if result.match else f"This does not match {name}"
    if result.expired:
        answer = f"The enrolment of {name} has expired"
    value = {"name": name} | asdict(result) | notes
    report(as_json, value, f"{answer} ({evidence(result)}).{seen_with(notes['cameras'])}")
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


def _check_replacement(
    gallery: "Gallery", samples: "list[tuple[Path, Sample]]", *, whole: bool, force: bool
) -> None:
    """A command that fails must not have erased anything, so every file has to be usable."""
    kept = "Nothing was stored or erased; give only files that can be enrolled."
    if not whole:
        raise NasionError(kept)
    with suppress(MixtureError):  # The enrolment itself refuses that.
        left_out = (
            () if force else gallery.recognizer.fuse([s.template for _, s in samples]).left_out
        )
        if _loses_a_file(samples, left_out):
            names = ", ".join(samples[position][1].source for position in left_out)
            raise NasionError(f"These do not look like the other scans: {names}. {kept}")


def _explain_conflict(
    gallery: "Gallery", name: str, first: "tuple[Path, Sample]", reading: "Reading"
) -> None:
    """Say so if the face is the person's at a wrong size, which forcing it would store."""
    path, sample = first
    chance_of = partial(gallery.false_match_probability, name=name)
    with suppress(NasionError):  # The name is new.
        if chance_of(sample.template) > gallery.recognizer.false_match_rate:
            warn_of_size(path, reading, gallery.recognizer, chance_of)


def _loses_a_file(samples: "list[tuple[Path, Sample]]", left_out: Sequence[int]) -> bool:
    """Whether all of some file is left out. A few frames of a video are no failure."""
    kept = {path for position, (path, _) in enumerate(samples) if position not in left_out}
    return any(samples[position][0] not in kept for position in left_out)


def _fail(as_json: bool, error: NasionError, **about: str | None) -> bool:
    warn(error)
    if as_json:
        say_json(about | {"reason": error.reason, "error": str(error)})
    return True


def _report_enrolment(done: "Enrolment", cameras: list[str], as_json: bool) -> None:
    for warning in done.warnings:
        warn(f"{done.name}: {warning}")
    counts = f"{done.added} new, {done.scans} in all"
    report(
        as_json,
        asdict(done) | {"cameras": cameras},
        f"Enrolled {done.name} (scans: {counts}; quality {done.quality:.2f}).{seen_with(cameras)}",
    )


def _describe(found: "Identification") -> str:
    if not found.candidates:
        return "unknown (nobody is enrolled)"
    best = found.candidates[0]
    if found.ambiguous:
        return "unknown (two enrolled people match about equally)"
    if found.expired:
        return f"unknown (the enrolment of {best.name} has expired)"
    return f"{found.name} ({evidence(best)})" if found.name else f"unknown (best {evidence(best)})"
