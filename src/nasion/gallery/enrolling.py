"""Store faces, so that no name gets two people and no person gets two names.

Each change searches before it writes, while it holds the gallery's write lock, so two at once
cannot both pass the checks.
"""

from collections.abc import Iterable
from itertools import islice

from nasion.errors import MixtureError, NasionError
from nasion.faces import Face, find_face
from nasion.gallery.access.log import note, reassign
from nasion.gallery.errors import ConflictError, MixedEnrolmentError
from nasion.gallery.frames import fuse_frames, listed
from nasion.gallery.matching import Hit, Matcher
from nasion.gallery.results import Enrolment, Sample
from nasion.gallery.storage.tables import Record, Tables
from nasion.recognition import Recognizer, Template
from nasion.recognition.templates import fuse
from nasion.scans import Scan

MAX_SCANS_PER_PERSON = 1000

Enrollable = Scan | Face | Sample


def sample(recognizer: Recognizer, scan: Enrollable) -> Sample:
    if isinstance(scan, Sample):
        recognizer.decision.own(scan.template)
        return scan
    face = find_face(scan) if isinstance(scan, Scan) else scan
    if not isinstance(face, Face):
        raise NasionError(f"Expected a Scan, not {type(face).__name__}; read_scan makes one.")
    return Sample(face.points_mm, recognizer.embed_for_enrolment(face))


def enroll(
    matcher: Matcher, name: str, scans: Iterable[Enrollable], *, replace: bool, force: bool
) -> Enrolment:
    samples = [sample(matcher.recognizer, s) for s in islice(scans, MAX_SCANS_PER_PERSON + 1)]
    _check_scan_count(len(samples))
    frames = [(s.source or f"scan {n}", s.template) for n, s in enumerate(samples, 1)]
    try:
        new = fuse([t for _, t in frames]) if force else fuse_frames(matcher.recognizer, frames)
    except MixtureError as error:
        message = f"{error} If they are all of one person, force the enrolment (--force)."
        raise MixedEnrolmentError(message, error.groups) from None
    left_out = list(new.left_out)
    kept = [i for i in range(len(samples)) if i not in left_out]

    with matcher.transaction("write") as tables:
        if (person := tables.find(name)) is None:
            tables.check_name_is_free(name, force=force)
        rival, outranks = _rival(matcher, new, person, None)
        face = f"The face in {listed([frames[i][0] for i in kept])}"
        if not force and person and not replace:
            _check_same_person(matcher, tables, face, new, person, rival if outranks else None)
        elif not force and rival:
            raise ConflictError(
                f"{face} is enrolled already, as {rival.record.name!r}. Add the scans to that name"
                " or, if this is somebody else, force the enrolment (--force)."
            )
        key = (person or tables.add_person(name)).key
        if replace:
            tables.drop_scans(key)
        added = {
            scan: samples[i].template
            for i in kept
            if (scan := tables.add_scan(key, samples[i].points_mm))
        }
        if added:
            remarks = [f"scans: {len(added)}", *["replacing"] * replace, *["forced"] * force]
            note(tables, "enrolled", key, ", ".join(remarks))
            tables.put_templates(key, tables.templates(key) | added)
        done = _outcome(tables, key, len(added), left_out, rival)
    if left_out:
        names = listed([frames[i][0] for i in left_out])
        done.warnings.insert(0, f"Left out for not looking like the other scans: {names}.")
    return done


def merge(matcher: Matcher, name: str, into: str, *, force: bool) -> Enrolment:
    with matcher.transaction("write") as tables:
        source, target = tables.require(name), tables.require(into)
        if source == target:
            raise NasionError(f"{name!r} cannot be merged into itself; name two people.")
        if not force and source.outside_id and target.outside_id:
            raise ConflictError(
                f"{name!r} and {into!r} have different outside IDs. If they are one person, force"
                " the merge (--force)."
            )
        rival, face = None, f"The face of {name!r}"
        if fused := tables.fused([source.key]):
            rival, outranks = _rival(matcher, new := fused[0][1], target, source)
            if not force:
                _check_same_person(matcher, tables, face, new, target, rival if outranks else None)
        elif not force:
            raise _unchecked(source)
        copies, moved = (
            tables.copy_scans(target.key, tables, source.key),
            tables.templates(source.key),
        )
        added = {copies[scan]: template for scan, template in moved.items() if scan in copies}
        tables.put_templates(target.key, tables.templates(target.key) | added)
        tables.remove(source.key)
        tables.put_person(target._replace(outside_id=target.outside_id or source.outside_id))
        reassign(tables, source.key, target.key)
        note(tables, "merged", target.key, f"scans: {len(copies)}" + ", forced" * force)
        return _outcome(tables, target.key, len(copies), [], rival)


def _rival(
    matcher: Matcher, new: Template, person: Record | None, ignored: Record | None
) -> tuple[Hit | None, bool]:
    """Somebody else whom a search for this face matches, and whether they outrank the person."""
    outranks = True
    for hit in matcher.search(new)[0]:
        if hit.record == person:
            outranks = False
        elif hit.comparison.match and hit.record != ignored:
            return hit, outranks
    return None, False


def _check_same_person(
    matcher: Matcher, tables: Tables, face: str, new: Template, person: Record, rival: Hit | None
) -> None:
    if not (enrolled := tables.fused([person.key])):
        raise _unchecked(person)
    if rival or not matcher.recognizer.compare(new, enrolled[0][1]).match:
        fault = f"is more like {rival.record.name!r} than" if rival else "does not match"
        raise ConflictError(
            f"{face} {fault} the enrolled {person.name!r}. Nothing was stored. If it is the same"
            " person, force it (--force)."
        )


def _unchecked(person: Record) -> ConflictError:
    return ConflictError(
        f"This model can use no stored scan of {person.name!r}, so it cannot tell that this is the"
        " same person. Enrol them anew (--replace), or force it (--force)."
    )


def _outcome(
    tables: Tables, key: int, added: int, left_out: list[int], rival: Hit | None
) -> Enrolment:
    [now] = tables.people([key])
    _check_scan_count(now.scans)
    warnings = []
    if rival:
        warnings.append(
            f"This face is also enrolled as {rival.record.name!r}. If they are one person, merge"
            " them: a face that fits two names equally is answered as unknown."
        )
    if now.expired:
        warnings.append(f"Their enrolment expired on {now.expires}; set a new date.")
    lookalike = rival.candidate() if rival else None
    return Enrolment(now.name, added, now.scans, now.quality, left_out, lookalike, warnings)


def _check_scan_count(count: int) -> None:
    if not 0 < count <= MAX_SCANS_PER_PERSON:
        raise NasionError(
            f"A person has 1 to {MAX_SCANS_PER_PERSON} scans; this would make {count}."
        )
