"""The streaming example."""

from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from examples.recognise_stream import visits
from nasion import Gallery, NoFaceError


class Watcher(StandInRecognizer):
    def embed(self, frame):
        if frame is None:
            raise NoFaceError("Nobody is there.")
        return super().embed(frame)


def clip(person, frames=20):
    return [face(person, take + 1) for take in range(frames)]


def test_each_visitor_gets_one_answer(tmp_path):
    with Gallery(tmp_path / "people.db", Watcher()) as gallery:
        gallery.enroll("Ada", face(1))
        gallery.enroll("Bo", face(2))
        gap = [None] * 9
        frames = gap + clip(1) + clip(3) + clip(2) + gap + clip(2) + gap + clip(1, frames=2)
        assert list(visits(frames, gallery)) == ["Ada", None, "Bo", "Bo", None]

        frames = iter(clip(1))
        assert next(visits(frames, gallery)) == "Ada"
        assert len(list(frames)) == 17
