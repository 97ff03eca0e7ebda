"""`nasion adapt`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nasion.cli.inputs import reads_scans
from nasion.cli.options import (
    JsonOption,
    ModelOption,
    OverwriteOption,
    progress,
    say,
    say_json,
)
from nasion.files import check_output, write_output
from nasion.parallel import map_in_order

if TYPE_CHECKING:
    from nasion.scans import Reading


def register(app: typer.Typer) -> None:
    app.command()(adapt)


@reads_scans
def adapt(
    path: Annotated[Path, typer.Argument(help="A folder for each person, or a CSV manifest.")],
    out: Annotated[Path, typer.Option("--out", help="The model file to write.")],
    model: ModelOption = "default",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Refit a model's statistics and threshold to four or more people on your own sensor."""
    from nasion.evaluation import adapting
    from nasion.evaluation.datasets import load_dataset
    from nasion.recognition import Recognizer
    from nasion.recognition.model_file import check_destination

    check_destination(out)
    check_output(out, overwrite=overwrite)
    dataset, recognizer = load_dataset(path, reading), Recognizer(model)
    records = dataset.fitting_records()
    outputs = map_in_order(lambda r: adapting.network_outputs(recognizer, dataset, r), records)
    embedded = progress(outputs, "Embedding", len(records))
    result = adapting.adapt(recognizer, zip(records, embedded, strict=True))
    if written := result.helped or not out.exists():  # A model in use gives way only to a better.
        write_output(out, result.model.model_bytes, overwrite=overwrite)
    outcomes = {"before": result.before, "after": result.after}
    if as_json:
        counts = {
            "model": str(out),
            "people": result.people,
            "failed": result.failed,
            "helped": result.helped,
            "written": written,
        }
        say_json(counts | {when: asdict(outcome) for when, outcome in outcomes.items()})
        return
    say(
        f"{result.people} people, each scored with a fit that left them out; "
        f"{result.before.probes:,} probes, of which {result.failed} failed."
    )
    say(f"{'':8}{'Rank-1':>8}{'True matches':>14}  False matches")
    for when, o in outcomes.items():
        say(
            f"{when.title():8}{o.right_first / o.probes:8.1%}{o.true_matches / o.probes:14.1%}  "
            f"{o.false_matches:,} of {o.impostor_pairs:,}"
        )
    if result.helped:
        say(f"Wrote {out}. Use it with --model {out}")
    elif written:
        say(f"Wrote {out}, but it does no better on these people. Keep the model you have.")
    else:
        say(f"The new model does no better on these people, so {out} was left as it is.")
