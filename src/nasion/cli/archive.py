"""`nasion group` and `export`: commands for many scans at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.inputs import reads_scans, require_camera
from nasion.cli.options import (
    FAILURE,
    JsonOption,
    ModelOption,
    OverwriteOption,
    RateOption,
    counted,
    progress,
    say,
    say_json,
    seen_with,
    warn,
)
from nasion.errors import NasionError
from nasion.parallel import try_each_forked

if TYPE_CHECKING:
    from nasion.scans import Reading

_MOST_CAMERAS = 3  # More are left to the table.


def register(app: typer.Typer) -> None:
    app.command()(group)
    app.command()(export)


@reads_scans
def group(
    paths: Annotated[list[Path], typer.Argument(help="Scans, folders at any depth, or manifests.")],
    out: Annotated[
        Path, typer.Option("--out", help="The folder for the report and the saved templates.")
    ] = Path("nasion-groups"),
    labelled: Annotated[
        bool, typer.Option("--labels", help="Each folder holds a folder per person; check that.")
    ] = False,
    model: ModelOption = "default",
    rate: RateOption = 1e-3,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Sort scans by person, and check their labels. A stopped run resumes."""
    from nasion.archive.cache import TemplateCache
    from nasion.archive.files import find_scans
    from nasion.archive.findings import Findings
    from nasion.archive.report import check_report, write_report
    from nasion.recognition import Recognizer

    recognizer = Recognizer(model, false_match_rate=rate)
    labels = _labels(paths, out) if labelled or all(map(_is_manifest, paths)) else {}
    scans = list(labels) or find_scans(paths, leave_out=out)
    require_camera(scans, reading)
    check_report(out, overwrite=overwrite)
    cache = TemplateCache(out / "templates.db", recognizer, reading)
    entries = cache.entries(scans, lambda new: progress(new, "Embedding"))
    for entry in entries:
        if entry.error:
            warn(NasionError(f"{entry.path}: {entry.error}", entry.error.reason))
    findings = Findings.of(entries, recognizer.decision, list(labels.values()))
    write_report(out, findings, cache.thumbnails, overwrite=overwrite)

    if as_json:
        all(map(say_json, findings.rows()))
    else:
        for suspect in findings.check.mislabelled + findings.check.unconfirmed:
            seems = (
                f"seems to be {suspect.seems}" if suspect.seems else "does not match that person"
            )
            say(f"{scans[suspect.position]} is labelled {suspect.label}, but {seems}.")
        for names in findings.check.same_people:
            say(f"{' and '.join(names)} seem to be one person.")
        cameras = list(dict.fromkeys(camera for entry in entries for camera in entry.cameras))
        say(findings.summary() + seen_with(cameras if len(cameras) <= _MOST_CAMERAS else []))
        say(f"Read {counted(cache.embedded, 'new file', 'new files')}. See {out / 'index.html'}")
    raise typer.Exit(FAILURE if any(entry.error for entry in entries) else 0)


@reads_scans
def export(
    paths: Annotated[list[Path], typer.Argument(help="Scans, or folders at any depth.")],
    out: Annotated[Path, typer.Option("--out", help="The folder to write to.")],
    mesh: Annotated[bool, typer.Option("--mesh", help="Add a mesh of fixed topology.")] = False,
    maps: Annotated[bool, typer.Option("--maps", help="Add depth and normal maps.")] = False,
    points: Annotated[
        int, typer.Option(min=0, max=40_000, help="Add a set of this many points, with normals.")
    ] = 0,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Write each scan's aligned face, with its transform and landmarks."""
    from nasion.archive.export import Export
    from nasion.archive.files import find_scans

    wanted = Export(mesh, maps, points)
    scans, failed = find_scans(paths, leave_out=out), 0
    require_camera(scans, reading)
    jobs = list(zip(scans, wanted.stems(scans, out), strict=True))
    outcomes = try_each_forked(lambda job: wanted.write(*job, reading, overwrite=overwrite), jobs)
    for path, outcome in zip(scans, progress(outcomes, "Exporting", len(scans)), strict=True):
        row: dict[str, object] = {"path": str(path), "files": [], "error": None, "reason": None}
        if isinstance(outcome, NasionError):
            warn(outcome)
            failed += 1
            row |= {"error": str(outcome).removeprefix(f"{path}: "), "reason": outcome.reason}
        else:
            row["files"] = [*map(str, outcome)]
        if as_json:
            say_json(row)
    if not as_json:
        say(f"Exported {len(scans) - failed} of {counted(len(scans), 'scan', 'scans')} to {out}")
    raise typer.Exit(FAILURE if failed else 0)


def _is_manifest(path: Path) -> bool:
    """A CSV file that is no table of points."""
    from nasion.scans import scan_files

    return path.suffix.lower() == ".csv" and path.is_file() and path not in scan_files(path.parent)


def _labels(paths: list[Path], out: Path) -> dict[Path, str]:
    """Each scan of the manifests, or of the folders that hold a folder per person."""
    from nasion.archive.files import find_scans
    from nasion.evaluation.datasets import load_dataset
    from nasion.scans import scan_suffix

    labels: dict[Path, str] = {}
    for path in paths:
        if path.is_dir():
            scans = find_scans([path], leave_out=out)
            own = {s: parts[0] for s in scans if len(parts := s.relative_to(path).parts) > 1}
            if len(own) < len(scans):
                loose = next(scan for scan in scans if scan not in own)
                raise NasionError(f"{loose} has no label; move it into a person's folder.")
        elif scan_suffix(path) not in (None, ".csv", ".tsv", ".txt"):
            raise NasionError(f"{path} has no label; give a folder of people, or a manifest.")
        else:
            own = {record.path: record.subject for record in load_dataset(path).records}
        for scan, label in own.items():
            if labels.setdefault(scan, label) != label:
                raise NasionError(f"{scan} is labelled both {labels[scan]} and {label}.")
    return labels
