from contextlib import closing

import numpy as np
import pytest

from benchmarks.stand_in import StandInRecognizer, stand_in_face
from nasion.gallery import Gallery
from nasion.gallery.index import Index, rough_scores
from nasion.gallery.storage.store import Store
from nasion.recognition import Template


def test_the_kernel_agrees_with_numpy():
    random = np.random.default_rng(0)
    codes = random.integers(-127, 128, (50, 131), np.int8)
    query, scales = random.integers(-3000, 3000, 131, np.int16), random.random(50, np.float32)
    along = random.random(50, np.float32) * 1e5
    expected = along + codes.astype(np.int64) @ query * scales
    np.testing.assert_allclose(rough_scores(codes, scales, along, query), expected, atol=0.5)


@pytest.mark.parametrize("spread", [1.0, 0.02], ids=["apart", "closer-than-int8-can-tell"])
def test_search_is_exact_as_people_come_and_go(location, spread):
    random, index, vectors = np.random.default_rng(0), Index(64), {}
    centre = random.normal(size=64)

    def unit():
        vector = centre + spread * random.normal(size=64)
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    with closing(Store(location, create=True)) as store:
        for round_ in range(3):
            with store.transaction("write") as tables:
                for person in random.permutation(list(vectors))[:40].tolist():
                    tables.remove(person)
                    del vectors[person]
                for number in range(250):
                    person = tables.add_person(f"{round_} {number}").key
                    vectors[person] = unit()
                    tables.put_templates(person, {1: Template(vectors[person], 1, "")})
            for top in (1, 5, 5, 5, 100, 1000):
                query = unit()
                exact = sorted(vectors, key=lambda p: -vectors[p] @ query.astype(float))[:top]
                with store.transaction() as tables:
                    assert [hit[0].key for hit in index.search(tables, query, top)] == exact
            assert index.size == len(vectors)


def test_one_more_person_does_not_reload_the_rest(gallery, location, monkeypatch):
    for person in range(20):
        gallery.enroll(str(person), stand_in_face(person))
    loaded, append = [], Index._append

    def counting(index, people, vectors):
        loaded.append(len(people))
        append(index, people, vectors)

    gallery.prepare()
    with Gallery(location, StandInRecognizer()) as other:
        other.enroll("new", stand_in_face(20))
    monkeypatch.setattr(Index, "_append", counting)
    assert gallery.identify(stand_in_face(20, take=1)).name == "new"
    assert loaded == [1]
