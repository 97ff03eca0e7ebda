"""Which records train, which are enrolled, and which are searched for.

The protocols are those of Yu, Da and Zhang's Sur3dNet-Face (FRGC v2, Bosphorus) and of the
flexibly distributional representation for low-quality 3D faces (the others).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from nasion.evaluation.datasets.records import Record, capture_of, evenly, grouped

NOISE_VARIANCES_MM2 = (4.0, 8.0, 16.0, 32.0, 64.0)


@dataclass(frozen=True)
class Split:
    """A protocol applied to a dataset.

    Attributes:
        gallery: Records to enrol.
        probes: Records to search for. A probe whose subject is not enrolled is a stranger.
        training: Records that the protocol lets a model learn from.
        noise_variances_mm2: The depth noise under which the protocol is repeated.
    """

    gallery: list[Record]
    probes: list[Record]
    training: list[Record] = field(default_factory=list)
    noise_variances_mm2: tuple[float, ...] = ()

    def all_pairs(self) -> "Split":
        """The same test scans, each compared with every other that is not of its own video."""
        records = list(dict.fromkeys(self.gallery + self.probes))
        return replace(self, gallery=records, probes=records)


def _by_subject(records: Sequence[Record]) -> list[list[Record]]:
    return grouped(records, lambda record: record.subject)


def _enrol(records: Sequence[Record], chosen: Callable[[Record], bool]) -> Split:
    """Enrol each person's first chosen scan, and search for all others."""
    gallery = [own[0] for own in _by_subject([r for r in records if chosen(r)])]
    enrolled = set(gallery)
    return Split(gallery, [record for record in records if record not in enrolled])


def first(records: Sequence[Record]) -> Split:
    """Enrol each person's first scan or video, and search for the rest."""
    tested = [record for record in records if record.role != "train"]
    enrolled = {capture_of(own[0]) for own in _by_subject(tested)}
    return Split(
        [record for record in tested if capture_of(record) in enrolled],
        [record for record in tested if capture_of(record) not in enrolled],
        [record for record in records if record.role == "train"],
    )


def roles(records: Sequence[Record]) -> Split:
    """Follow a manifest's role column, where a blank is a probe."""
    wanted = (["gallery"], ["probe", ""], ["train"])
    gallery, probes, training = ([r for r in records if r.role in names] for names in wanted)
    return Split(gallery, probes, training)


def frgc(records: Sequence[Record]) -> Split:
    """Spring2003 trains. Of the rest, each person's earliest scan is enrolled."""
    training = [r for r in records if r.columns["season"].lower() == "spring2003"]
    tested = [r for r in records if r.columns["season"].lower() != "spring2003"]
    return replace(first(tested), training=training)


def bosphorus(records: Sequence[Record]) -> Split:
    """Without the pose and occlusion subsets; N_N_0 is enrolled."""
    tested = [r for r in records if r.columns["subset"] not in ("pose", "occlusion")]
    return _enrol(tested, lambda record: record.path.stem.upper().endswith("_N_N_0"))


def bu3dfe(records: Sequence[Record]) -> Split:
    """The neutral scan is enrolled."""
    split = _enrol(records, lambda record: record.columns["expression"].upper() == "NE")
    return replace(split, noise_variances_mm2=NOISE_VARIANCES_MM2)


def bu4dfe(records: Sequence[Record]) -> Split:
    """The first frame of the first video is enrolled, and all other frames are searched for."""
    return replace(_enrol(records, lambda _: True), noise_variances_mm2=NOISE_VARIANCES_MM2)


def _neutral_frames(records: Sequence[Record], count: int) -> list[Record]:
    """`count` frames at equal intervals from each person's first neutral video."""
    chosen = []
    for own in _by_subject([r for r in records if r.columns["subset"].upper() == "NU"]):
        video = grouped(own, capture_of)[0]
        chosen += evenly(video, count) if len(video) > 1 else [replace(video[0], keep=count)]
    return chosen


def _variations(records: Sequence[Record]) -> list[Record]:
    return [r for r in records if r.columns["subset"].upper() in ("FE", "OC", "PS", "TM")]


def _divide(records: Sequence[Record], people: int) -> tuple[list[Record], list[Record]]:
    """The records of the first so many people, and of the others."""
    early = {own[0].subject for own in _by_subject(records)[:people]}
    return (
        [record for record in records if record.subject in early],
        [record for record in records if record.subject not in early],
    )


def lock3dface_1(records: Sequence[Record]) -> Split:
    """Six frames of each first neutral video train; FE, OC, PS and TM are searched for.

    The paper labels probes with a classifier trained on those frames. We fuse and enrol them.
    """
    frames = _neutral_frames(records, 6)
    return Split(frames, _variations(records), frames)


def lock3dface_2(records: Sequence[Record], training_people: int) -> Split:
    """The first people train. Of the others, the first neutral frame is enrolled."""
    training, tested = _divide(records, training_people)
    return Split(_neutral_frames(tested, 1), _variations(tested), training)


def iiitd(records: Sequence[Record]) -> Split:
    """The first 53 people train. Of the others, the first frame is enrolled."""
    training, tested = _divide(records, 53)
    return replace(first(tested), training=training)


# A dataset's own protocols are those whose name begins with its layout's.
PROTOCOLS: dict[str, Callable[[Sequence[Record]], Split]] = {
    "roles": roles,
    "first": first,
    "frgc": frgc,
    "bosphorus": bosphorus,
    "bu3dfe": bu3dfe,
    "bu4dfe": bu4dfe,
    "lock3dface-1": lock3dface_1,
    **{
        f"lock3dface-2{division}": partial(lock3dface_2, training_people=100 * (i + 1))
        for i, division in enumerate("abcd")
    },
    "iiitd": iiitd,
}
