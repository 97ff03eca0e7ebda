"""`nasion evaluate`."""

import json
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.inputs import reads_scans
from nasion.cli.options import (
    JsonOption,
    OverwriteOption,
    RateOption,
    printable,
    progress,
    say_json,
    warn,
)
from nasion.errors import NasionError

if TYPE_CHECKING:
    from nasion.evaluation.outside import Outside
    from nasion.evaluation.run import Result
    from nasion.scans import Reading

_FAILURES_SHOWN = 5


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


@reads_scans
def evaluate(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="DATASET", help="A CSV manifest, a folder per person, or a public dataset."
        ),
    ],
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="A shipped model's name, or a file. Repeat to compare."),
    ] = None,
    networks: Annotated[
        list[Path] | None,
        typer.Option("--with-network", help="Compare your ONNX network over an --encoding."),
    ] = None,
    encodings: Annotated[
        list[str] | None,
        typer.Option("--encoding", help="Such as surface, or JSON of its kind and settings."),
    ] = None,
    their_embeddings: Annotated[
        list[Path] | None,
        typer.Option("--with-embeddings", help="Compare your embeddings: a CSV or .npz file."),
    ] = None,
    their_scores: Annotated[
        list[Path] | None,
        typer.Option("--with-scores", help="Compare your scores: a CSV or .npz file."),
    ] = None,
    protocols: Annotated[
        list[str] | None,
        typer.Option("--protocol", help="Such as first or lock3dface-2a. Default: the dataset's."),
    ] = None,
    all_pairs: Annotated[
        bool, typer.Option("--all-pairs", help="Compare every test scan with every other.")
    ] = False,
    noise: Annotated[
        bool | None, typer.Option(help="Repeat with depth noise of variance 4 to 64 mm².")
    ] = None,
    variances: Annotated[
        list[float] | None, typer.Option("--variance", help="Use this noise variance, in mm².")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option("--by", help="Break the results down by this column.")
    ] = None,
    layout: Annotated[
        str | None, typer.Option(help="folders, or a public dataset's. Default: by file names.")
    ] = None,
    later_visit: Annotated[
        Path | None, typer.Option(help="Lock3DFace's TM videos: a folder, or a list of names.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="A folder for an HTML report.")] = None,
    pictures: Annotated[bool, typer.Option(help="Show faces in the report.")] = True,
    scores: Annotated[Path | None, typer.Option(help="A CSV file for every pair's score.")] = None,
    score_files: Annotated[
        Path | None, typer.Option(help="A folder for scores as pyeer and bob.measure read them.")
    ] = None,
    overwrite: OverwriteOption = False,
    false_match_rate: RateOption = 1e-3,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Measure how well models recognise the people in a labelled dataset."""
    from nasion.evaluation import outside, run
    from nasion.evaluation.datasets import load_dataset
    from nasion.evaluation.datasets.protocols import NOISE_VARIANCES_MM2
    from nasion.evaluation.report import files as outputs
    from nasion.evaluation.report.summary import cautions
    from nasion.recognition import Recognizer

    dataset = load_dataset(path, reading, layout=layout, later_visit=later_visit)
    if dataset.layout == "lock3dface" and all(r.label("subset") != "TM" for r in dataset.records):
        warn("No video is marked TM. If some are from the later visit, give --later-visit.")
    models = models or ["default"]
    recognizers = [Recognizer(model, false_match_rate=false_match_rate) for model in models]
    theirs = _networks(networks or [], encodings or [])
    theirs += map(outside.Embeddings, their_embeddings or ())
    theirs += map(outside.Scores, their_scores or ())
    outputs.check_outputs(report, scores, score_files, overwrite=overwrite)
    chosen = {None: None, False: (), True: NOISE_VARIANCES_MM2}[noise]
    results = run.evaluate(
        dataset,
        [*recognizers, *theirs],
        protocols or (),
        all_pairs=all_pairs,
        noise_variances_mm2=variances or chosen,
        by=by or (),
        names=[Path(model).stem for model in models] + [method.name for method in theirs],
        progress=progress,
    )

    failures = results[0].failures
    for attempt in failures[:_FAILURES_SHOWN]:
        warn(f"{dataset.name_of(attempt.record, attempt.frame)}: {attempt.error}")
    if len(failures) > _FAILURES_SHOWN:
        warn(f"{len(failures) - _FAILURES_SHOWN:,} more scans failed; --json lists them all.")
    if scores:
        outputs.write_scores(scores, dataset, results)
    if score_files:
        outputs.write_score_files(score_files, results)
    if report:
        if not outputs.write_report(report, dataset, results, pictures) and not scores:
            warn("There are too many pairs to keep with the report; --scores FILE writes them.")
        warn(f"Wrote {report / 'index.html'}")
    if as_json:
        say_json(outputs.as_json(results))
    else:
        _print_tables(results)
    for caution in cautions(dataset, results):
        warn(caution)


def _networks(paths: Sequence[Path], encodings: Sequence[str]) -> list["Outside"]:
    from nasion.evaluation.outside import Network

    if len(encodings) not in (len(paths), min(len(paths), 1)):
        raise NasionError("Give one --encoding for all of --with-network, or one for each.")
    try:
        tables = [json.loads(text) if text.startswith("{") else text for text in encodings]
    except ValueError as error:
        raise NasionError(f"--encoding is not valid JSON: {error}.") from None
    return [Network(path, table) for path, table in zip(paths, cycle(tables))]


def _print_tables(results: Sequence["Result"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from nasion.evaluation.report.tables import LEGEND, by_setting, details, overview

    settings = by_setting(results)
    clean = [same for same in settings if not same[0].setting.probe_variance_mm2]
    tables = [table for same in clean for table in details(same, narrow=True)]
    console = Console()
    for table in [*tables, overview(results)] if len(settings) > 1 else tables:
        header, *rows = [[Text(printable(c)) for c in row] for row in [table.header, *table.rows]]
        grid = Table(Column(header[0], overflow="fold"), box=box.SIMPLE_HEAD, pad_edge=False)
        for title, *cells in list(zip(header, *rows, strict=True))[1:]:
            width = max(map(len, [*title.plain.split(), *cells]))  # Titles wrap; figures do not.
            grid.add_column(title, justify="right", overflow="fold", max_width=max(width, 9))
        for row in rows:
            grid.add_row(*row)
        console.print(Text(printable(table.title), "bold"), grid)
    console.print(Text(LEGEND))
