"""The whole method: `embed` takes a scan to a template, and `compare` two to a decision."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nasion.encodings import ENCODINGS
from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face, find_face, screening
from nasion.faces.runtime import open_network
from nasion.faces.surface import coarse_map
from nasion.recognition.decision import Comparison, Decision
from nasion.recognition.model_file import METADATA_KEY, Description, read_model
from nasion.recognition.templates import Template, from_outputs
from nasion.scans import Scan
from nasion.settings import choose

Scans = Scan | Face | Iterable[Scan | Face]


class Recognizer:
    """One model, at one false match rate. Threads may share it.

    Args:
        model: A shipped model's name, the path of a model file, or such a file's bytes.
        false_match_rate: The share of comparisons with strangers, or of searches for them, that
            may end in a match.

    Attributes:
        name: What the model calls itself.
        model_id: A hash of the model file.
        dimension: The length of a template's vector.
        decision: What decides, for this model and rate.
    """

    def __init__(
        self, model: str | Path | bytes = "default", *, false_match_rate: float = 1e-3
    ) -> None:
        if not 1e-12 <= false_match_rate <= 0.1:
            raise NasionError(
                f"The false match rate must lie from 1e-12 to 0.1, not {false_match_rate}. "
                "It is a share: 0.001 is one in a thousand."
            )
        self.false_match_rate = false_match_rate
        self.model_bytes = model if isinstance(model, bytes) else read_model(model)
        try:
            self._session = open_network(self.model_bytes)
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.description = Description.from_json(metadata[METADATA_KEY])
        except NasionError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            source = "The model" if isinstance(model, bytes) else model
            raise NasionError(
                f"{source} is damaged, or was not written by `nasion train` or `nasion adapt`."
            ) from error
        self._encoding = choose(ENCODINGS, self.description.encoding, "The model's encoding")
        self.name = self.description.name
        self.model_id = hashlib.sha256(self.model_bytes).hexdigest()[:32]
        self.rule = self.description.rule
        self.dimension = len(self.rule.back_end.offset)
        self.decision = Decision(self.rule, self.model_id, false_match_rate)

    def embed(self, scans: Scans) -> Template:
        """The template of a scan or a found face, or the fusion of several of one person.

        Raises:
            NoFaceError: A scan holds no usable face.
            MixtureError: The scans show more than one person.
        """
        if isinstance(scans, Scan | Face):
            face = find_face(scans) if isinstance(scans, Scan) else scans  # Detect, align, crop.
            raw = self.run_network(face)
            return replace(raw, vector=self.rule.back_end.apply(raw.vector))  # Centre and whiten.
        if isinstance(scans, str | Path | np.ndarray) or not isinstance(scans, Iterable):
            raise NasionError(
                f"Expected a Scan, not {type(scans).__name__}. Make one with read_scan, "
                "Scan.from_depth or Scan.from_points."
            )
        return self.fuse([self.embed(scan) for scan in scans])

    def run_network(self, face: Face) -> Template:
        """The face's template as the network gives it, before the back end."""
        seen = screening.screen(face)
        inputs = self._encoding.encode(face)
        if "surface" in inputs:
            screening.refuse_smoothed(inputs["surface"])
        outputs = self._session.run(None, {name: array[None] for name, array in inputs.items()})
        if not all(np.isfinite(output).all() for output in outputs):
            raise NoFaceError("The model can make nothing of this scan.")
        raw = from_outputs(self.model_id, *(output[0] for output in outputs))
        return replace(raw, quality=raw.quality * seen, others=face.others)

    def compare(self, first: Template | Scans, second: Template | Scans) -> Comparison:
        """Whether two templates or scans show the same person."""
        a, b = (x if isinstance(x, Template) else self.embed(x) for x in (first, second))
        return self.decision.compare(a, b)

    def embed_for_enrolment(self, face: Face) -> Template:
        """`embed`, for a face that later scans will be matched against.

        Raises:
            NoFaceError: Others were in view, or the scan is too poor to serve.
        """
        if face.others:
            raise NoFaceError(
                f"There are {face.others + 1} faces in view. Enrol from a scan of one person.",
                "several_faces",
            )
        template = self.embed(face)
        screening.refuse_mask(coarse_map(face), screening.LIKELY_MASKED)
        poor = template.quality < (least := self.rule.least_quality)
        if poor or screening.depth_step_mm(face) > screening.MOST_STEP_MM:
            figures = f" (quality {template.quality:.2f}, where {least:.2f} is needed)" * poor
            raise NoFaceError(
                f"The scan is too poor to enrol{figures}: {screening.weakness(face)}",
                "poor_quality",
            )
        return template

    def fuse(self, templates: Sequence[Template]) -> Template:
        """One template from several of one person; the few that do not fit are its `left_out`.

        Raises:
            MixtureError: They show more than one person.
        """
        if not templates:
            raise NasionError("There are no scans to embed.")
        return self.decision.fuse(templates)

    def threshold(self, template: Template, comparisons: int = 1) -> float:
        """The threshold of this template against its like. Only `compare` gives a pair's own.

        Args:
            template: A poor one, or one of an unfamiliar kind of face, needs a higher score.
            comparisons: How many people are searched. They share the false match rate.
        """
        return self.decision.compare(template, template, comparisons).threshold
