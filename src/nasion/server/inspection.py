"""What a set of uploads shows, and whether it could be enrolled."""

from collections.abc import Callable

from nasion.errors import MixtureError, NoFaceError
from nasion.faces import Face, find_face
from nasion.gallery.frames import fuse_frames
from nasion.recognition import Recognizer, Template
from nasion.scans import Scan
from nasion.server.schemas import Inspection
from nasion.server.uploads import Frames
from nasion.server.views import cloud_around, face_surface, whole_cloud

_Seen = tuple[Face, Template]


def inspect(
    read: Callable[[Callable[[Scan], _Seen]], Frames[_Seen]], recognizer: Recognizer
) -> Inspection:
    """The best frame of those that fit together. Only one scan at a time is held for drawing.

    Args:
        read: Maps a job over the uploads' frames.
    """
    best: tuple[Scan, Face, Template] | None = None
    faceless: tuple[Scan, NoFaceError] | None = None

    def see(scan: Scan) -> _Seen:
        nonlocal best, faceless
        try:
            face = find_face(scan)
            template = recognizer.embed(face)
        except NoFaceError as error:
            faceless = faceless or (scan, error)
            raise
        if best is None or template.quality > best[2].quality:
            best = scan, face, template
        return face, template

    try:
        frames = read(see)
    except NoFaceError:
        if faceless is None:
            raise
        scan, cause = faceless
        return Inspection(cloud=whole_cloud(scan), refusal=str(cause), reason=cause.reason)

    refusal: NoFaceError | MixtureError | None
    kept, quality = frames.usable, None
    try:
        fused = fuse_frames(recognizer, [(frame.label, frame.result[1]) for frame in kept])
    except MixtureError as error:
        refusal = error
    else:
        frames.leave_out(fused.left_out)
        kept, quality = [f for i, f in enumerate(kept) if i not in fused.left_out], fused.quality
        refusal = _enrolment_refusal([frame.result for frame in kept], recognizer)
    shown = max(kept, key=lambda frame: frame.result[1].quality)
    face = shown.result[0]
    return Inspection(
        cloud=cloud_around(face, best[0]) if best and best[1] is face else [],
        face=face_surface(face),
        file=shown.label,
        cameras=frames.cameras,
        frames=len(kept),
        quality=quality,
        others=max(frame.result[0].others for frame in kept),
        unused=frames.unused,
        refusal=str(refusal) if refusal else None,
        reason=refusal.reason if refusal else None,
    )


def _enrolment_refusal(frames: list[_Seen], recognizer: Recognizer) -> NoFaceError | None:
    """Why the best frame cannot be enrolled, if none can."""
    refusal = None
    for face, _ in sorted(frames, key=lambda seen: -seen[1].quality):
        try:
            recognizer.embed_for_enrolment(face)
        except NoFaceError as error:
            refusal = refusal or error
        else:
            return None
    return refusal
