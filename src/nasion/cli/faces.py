"""`nasion demo`, `inspect`, `compare` and `embed`: commands that need no gallery."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.inputs import reads_scans
from nasion.cli.options import (
    FAILURE,
    NO_MATCH,
    JsonOption,
    ModelOption,
    OverwriteOption,
    RateOption,
    evidence,
    progress,
    report,
    say,
    say_json,
    seen_with,
    template_of,
    warn,
)
from nasion.cli.size_notice import warn_of_size
from nasion.cli.watch import play_demo
from nasion.errors import NasionError
from nasion.files import check_output, write_output
from nasion.parallel import try_each_forked

if TYPE_CHECKING:
    from nasion import Face, Recognizer, Scan, Template
    from nasion.scans import Reading

ScanArgument = Annotated[Path, typer.Argument(help="A mesh, a cloud, a depth frame or a video.")]


def register(app: typer.Typer) -> None:
    for command in (demo, inspect, compare, embed):
        app.command()(command)


def demo(
    picture: Annotated[
        Path | None,
        typer.Option(help="The picture to write.", show_default="nasion-demo.png, or .gif"),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Play people walking up to a camera.")
    ] = False,
    model: ModelOption = "default",
    overwrite: OverwriteOption = False,
) -> None:
    """Enrol and identify a few generated people, one of them a stranger."""
    from nasion.demo import run_demo
    from nasion.faces.picture import check_picture, save_picture
    from nasion.recognition import Recognizer

    picture = picture or Path("nasion-demo.gif" if live else "nasion-demo.png")
    if live:
        play_demo(Recognizer(model), picture, overwrite=overwrite)
    else:
        check_picture(picture, overwrite=overwrite)
        save_picture(run_demo(Recognizer(model), say), picture, overwrite=overwrite)
    say(f"Wrote {picture}")


@reads_scans
def inspect(
    path: ScanArgument,
    picture: Annotated[
        Path | None, typer.Option(help="Write the scan, its nose tip and the aligned face.")
    ] = None,
    model: ModelOption = "default",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Say where the face is in a scan, and how good it is."""
    from nasion.archive.files import fullest_face
    from nasion.faces.picture import contact_sheet, face_picture, save_picture, scan_picture
    from nasion.recognition import Recognizer

    source, scan, face = fullest_face(path, reading)
    quality = Recognizer(model).embed(face).quality
    if picture is not None:
        views = [(scan_picture(scan, face), "Scan and nose tip"), (face_picture(face), "Aligned")]
        save_picture(contact_sheet([views]), picture, overwrite=overwrite)
    if as_json:
        place = {"nose_tip_mm": face.nose_tip_mm.tolist(), "rotation": face.rotation.tolist()}
        counts = {"points": scan.point_count, "face_points": len(face.points_mm)}
        cameras = {"cameras": [str(face.camera)] if face.camera else []}
        say_json(
            {"scan": source}
            | place
            | counts
            | cameras
            | {"unit_mm": face.unit_mm, "others": face.others, "quality": quality}
        )
        return
    if source != str(path):
        say(f"Frame:        {source}")
    share = "of which the face has" if scan.triangles is None else "and the face is resampled to"
    say(f"Points:       {scan.point_count:,}, {share} {len(face.points_mm):,}")
    if camera := scan.camera:
        say(f"Camera:       {camera}")
    say(f"Unit:         {face.unit_mm:g} mm")
    say(f"Nose tip:     {', '.join(f'{x:.1f}' for x in face.nose_tip_mm)} mm")
    say(f"Looks toward: {', '.join(f'{x:.2f}' for x in face.rotation[:, 2])}")
    say(f"Other faces:  {face.others}")
    say(f"Quality:      {quality:.2f}")


@reads_scans
def compare(
    first: ScanArgument,
    second: ScanArgument,
    picture: Annotated[
        Path | None, typer.Option(help="Write both faces, and their difference in millimetres.")
    ] = None,
    model: ModelOption = "default",
    rate: RateOption = 1e-3,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Say whether two scans show the same person. The exit status is 1 if not."""
    from nasion.recognition import Recognizer

    recognizer = Recognizer(model, false_match_rate=rate)
    (a, a_notes), (b, b_notes) = (
        template_of([path], reading, recognizer) for path in (first, second)
    )
    result = recognizer.compare(a, b)
    if not result.match:
        warn_of_size(
            second, reading, recognizer, lambda t: recognizer.compare(a, t).false_match_probability
        )
    notes = {key: list(dict.fromkeys(a_notes[key] + b_notes[key])) for key in a_notes}
    answer, found = "Match" if result.match else "No match", asdict(result)
    if picture is not None:
        from nasion.faces.difference import difference_map, difference_picture
        from nasion.faces.picture import save_picture

        one = _best_face(first, reading, recognizer, a)
        other = _best_face(second, reading, recognizer, b)
        save_picture(difference_picture(one, other), picture, overwrite=overwrite)
        found["difference"] = difference_map(one, other).figures()
    report(
        as_json,
        found | {"others": max(a.others, b.others)} | notes,
        f"{answer} ({evidence(result)}){seen_with(notes['cameras'])}",
    )
    raise typer.Exit(0 if result.match else NO_MATCH)


def _best_face(
    path: Path, reading: "Reading", recognizer: "Recognizer", fused: "Template"
) -> "Face":
    """A scan's face or, of a video, the one that is most like the fusion of them all."""
    from nasion.faces import find_face
    from nasion.gallery.frames import map_frames

    def scored(scan: "Scan") -> "tuple[float, Face]":
        return recognizer.compare(face := find_face(scan), fused).score, face

    return max((found for _, found in map_frames(scored, path, reading)), key=lambda x: x[0])[1]


@reads_scans
def embed(
    scans: Annotated[list[Path], typer.Argument(help="Scans, videos or folders of frames.")],
    out: Annotated[Path, typer.Option("--out", help="The .npz file to write.")],
    model: ModelOption = "default",
    rate: RateOption = 1e-3,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Write each scan's template, as a vector and packed whole, to an .npz file."""
    import numpy as np

    from nasion.recognition import Recognizer

    if out.suffix != ".npz":
        raise NasionError(f"--out must name an .npz file, not {out}.")
    check_output(out, overwrite=overwrite)
    recognizer = Recognizer(model, false_match_rate=rate)
    outcomes = try_each_forked(lambda path: template_of([path], reading, recognizer), scans)
    done, failed, cameras = [], [], dict[str, None]()
    for path, outcome in zip(scans, progress(outcomes, "Embedding", len(scans)), strict=True):
        if isinstance(outcome, NasionError):
            warn(outcome)
            failed.append({"scan": str(path), "error": str(outcome), "reason": outcome.reason})
        else:
            template, notes = outcome
            cameras |= dict.fromkeys(notes["cameras"])
            threshold = recognizer.compare(template, template).threshold
            packed = np.frombuffer(template.to_bytes(), np.uint8)
            done.append((str(path), template.vector, template.quality, threshold, packed))
    if done:
        paths, vectors, qualities, thresholds, templates = map(np.array, zip(*done, strict=True))
        content = io.BytesIO()
        np.savez(
            content,
            paths=paths,
            vectors=vectors,
            qualities=qualities,
            thresholds=thresholds,
            templates=templates,
            model_id=recognizer.model_id,
        )
        write_output(out, content.getvalue(), overwrite=overwrite)
    if as_json:
        say_json({"embedded": len(done), "failed": failed, "cameras": list(cameras)})
    elif done:
        say(f"Wrote {len(done)} of {len(scans)} templates to {out}{seen_with(list(cameras))}")
    raise typer.Exit(FAILURE if failed else 0)
