"""Enrol somebody from a slow head turn, telling them what to do."""

from dataclasses import dataclass

from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face, find_face, find_faces
from nasion.gallery import Enrolment, Gallery
from nasion.gallery.names import clean_name
from nasion.live.choosing import FRAMES, Chooser
from nasion.live.views import box_px, is_far
from nasion.scans import Scan

PROMPTS = {
    "no_face": "Look at the camera.",
    "closer": "Come closer.",
    "one_person": "One person only, please.",
    "look_straight": "Look straight at the camera.",
    "turn_left": "Turn your head slowly to your left.",
    "turn_right": "Turn your head slowly to your right.",
    "nod": "Nod slowly, up and down.",
    "done": "Done.",
}
_PROMPT_FOR = {
    "too_far": "closer",
    "too_sparse": "closer",
    "turned_away": "look_straight",
    "no_face": "no_face",
}
FAULTS = ("wrong_depth_unit", "wrong_unit", "byte_swapped", "disparity", "too_smooth")
"""The refusals that lie in the frames, so that nothing the person does can help."""

_STRAIGHT_DEG, _ASIDE_DEG = 9.0, 18.0
_FEWEST_POSES = 3
_DIAGNOSED_EVERY = 15  # Frames. Finding out why there is no face takes many searches.


@dataclass(frozen=True)
class Guidance:
    """What to tell the person.

    Attributes:
        prompt: A key of `PROMPTS`; "poor" for a face that is unfit to enrol; or the `reason` of a
            fault in the frames, such as "wrong_depth_unit".
        text: The same, as a sentence.
        progress: From 0 to 1.
        done: Enough frames are in hand.
        box_px: Left, top, right and bottom of the face in the frame, if one shows.
    """

    prompt: str
    text: str
    progress: float
    done: bool
    box_px: tuple[int, ...] | None = None


class GuidedEnrolment:
    """Give `update` each frame and show what it says; once that is `done`, call `enroll`."""

    def __init__(self, gallery: Gallery) -> None:
        gallery.prepare()
        self._gallery, self._chooser = gallery, Chooser(gallery)
        self._frames = self._faceless = 0
        self._said = "no_face", PROMPTS["no_face"]
        self._fault: NoFaceError | None = None

    def update(self, scan: Scan | None) -> Guidance:
        """Take in the next depth frame, or None where the camera gave nothing."""
        if scan is not None and (not isinstance(scan, Scan) or scan.camera is None):
            raise NasionError("Guided enrolment needs depth frames; enrol other scans directly.")
        self._frames += scan is not None
        faces = find_faces(scan) if scan else []
        self._faceless = 0 if faces else self._faceless + 1
        if faces:
            self._said = self._consider(faces[0])
        elif self._faceless % _DIAGNOSED_EVERY == 1:
            self._said = self._why_none(scan)
        wanted, progress = self._wanted()
        done, box = wanted == "done", None
        if faces and (camera := faces[0].camera):
            box = box_px(faces[0].rotation, faces[0].nose_tip_mm, camera)
        return Guidance(*(_saying("done") if done else self._said), progress, done, box)

    def enroll(self, name: str, *, replace: bool = False, force: bool = False) -> Enrolment:
        """Store the chosen frames, as `Gallery.enroll` does. An unfinished turn gives a warning.

        Raises:
            NoFaceError: Fewer than three poses were fit to enrol, or an unfinished turn would
                replace the person's scans without `force`. Nothing is stored.
            MixtureError: More than one person was seen, even with `force`. Nothing is stored.
        """
        name, (wanted, _) = clean_name(name), self._wanted()
        if self._fault and not self._chooser.views:
            raise NoFaceError(f"Nothing was stored. {self._fault}", self._fault.reason)
        if (poses := len(self._chooser.views)) < _FEWEST_POSES:
            raise NoFaceError(
                f"Guided enrolment needs good frames of {_FEWEST_POSES} poses or more, and has "
                f"{poses}. Nothing was stored. The last prompt was: {self._said[1]}",
                "too_few_poses",
            )
        if replace and not force and wanted != "done":
            raise NoFaceError(
                "The head turn was not finished, so nothing was stored or erased. Next was: "
                f"{PROMPTS[wanted]}",
                "too_few_poses",
            )
        samples = self._chooser.choose("frame {}".format)
        done = self._gallery.enroll(name, samples, replace=replace, force=force)
        if wanted != "done":
            done.warnings.append(f"The head turn was not finished. Next was: {PROMPTS[wanted]}")
        return done

    def _consider(self, face: Face) -> tuple[str, str]:
        if face.others:
            return _saying("one_person")
        if is_far(face):
            return _saying("closer")
        try:
            self._chooser.add(face, self._frames)
        except NoFaceError as error:
            self._note(error)
            return "poor", str(error)
        return _saying(self._wanted()[0])

    def _why_none(self, scan: Scan | None) -> tuple[str, str]:
        try:
            if scan:
                find_face(scan)
        except NoFaceError as error:
            self._note(error)
            known = _PROMPT_FOR.get(error.reason)
            return _saying(known) if known else (error.reason, str(error))
        return _saying("no_face")

    def _note(self, error: NoFaceError) -> None:
        if error.reason in FAULTS:
            self._fault = NoFaceError(str(error), error.reason)  # Its traceback holds the scan.

    def _wanted(self) -> tuple[str, float]:
        """The next step, and the share of all that is done."""
        turns = [view.turn_deg[0] for view in self._chooser.views]
        steps = {
            "look_straight": float(any(abs(turn) < _STRAIGHT_DEG for turn in turns)),
            "turn_left": max([0, *turns]) / _ASIDE_DEG,
            "turn_right": -min([0, *turns]) / _ASIDE_DEG,
            "nod": len(turns) / FRAMES,
        }
        wanted = next((step for step, share in steps.items() if share < 1), "done")
        return wanted, sum(min(share, 1) for share in steps.values()) / len(steps)


def _saying(prompt: str) -> tuple[str, str]:
    return prompt, PROMPTS[prompt]
