"""Galleries of random templates of the default model's length, in the library."""

import os
from contextlib import closing
from functools import partial
from itertools import count

import numpy as np

from benchmarks.speed.measuring import CORES, cost, in_turn, row
from benchmarks.stand_in import StandInRecognizer, stand_in_face
from nasion import Gallery, Recognizer
from nasion.gallery.storage.store import Store

SIZES, PROBES = (10, 100, 1000, 100_000, 1_000_000), 60
FIRST_NAMES = "José", "Priya", "Émile", "Ada", "雷", "Zoë", "Bo"
LAST_NAMES = "Müller", "Khan", "O’Connor", "de Vries", "Smith"
BATCH, SHARED = 10_000, 1.0


def batches(people, dimension):
    """Seeded unit vectors that crowd around one direction, as templates do."""
    for start in range(0, people, BATCH):
        shape = min(BATCH, people - start), dimension
        vectors = np.random.default_rng(start).standard_normal(shape, np.float32) + SHARED
        yield start, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def name_of(person):
    return f"{FIRST_NAMES[person % 7]} {LAST_NAMES[person % 5]} {person}"


def build(path, recognizer, people):
    """A gallery of templates with token scans behind them, which a search never reads."""
    with closing(Store(path, create=True)) as store, store.transaction("write") as tables:
        tables.run("PRAGMA cache_size = -100000")
        tables.switch_model(recognizer.model_id, recognizer.name)
        for start, vectors in batches(people, recognizer.dimension):
            for person, vector in enumerate(vectors, start):
                key = tables.add_person(name_of(person)).key
                scan = tables.add_scan(key, np.zeros((1, 3)))
                tables.add_templates(key, tables.model_id, {scan: recognizer.template(vector)})


def make_probes(recognizer, people, count):
    """Half are noisy copies of enrolled templates; half are strangers, whose race is closest."""
    _, enrolled = next(batches(people, recognizer.dimension))
    random = np.random.default_rng(1)
    vectors = (
        random.normal(size=(count, recognizer.dimension)) + SHARED
    ) / recognizer.dimension**0.5
    vectors[::2] += 6 * random.choice(enrolled, len(vectors[::2]))
    return [recognizer.template(vector) for vector in vectors]


def load(path, recognizer):
    with Gallery(path, recognizer) as gallery:
        return cost(gallery.prepare, warm=False)


def listing(path):
    """The costs of the first page of people, which loads the names, and of a searched page."""
    with Gallery(path) as gallery:
        first = cost(partial(gallery.find_people, limit=50), warm=False)
        searches = ["jose", "muller", "khan priya", "o'connor 77", "e", "nobody"] * 3
        return first, cost(partial(gallery.find_people, limit=50), searches)


def measure(path, recognizer, people):
    """The costs of searching and enrolling; the probes; and their five best people."""
    path.unlink(missing_ok=True)
    build(path, recognizer, people)
    probes, newcomers = make_probes(recognizer, people, PROBES), count()
    os.sync()  # Or the system would still be writing the file out.
    with Gallery(path, recognizer) as gallery:
        search = cost(gallery.identify, probes)
        found = [
            [int(c.name.split()[-1]) for c in gallery.identify(probe).candidates]
            for probe in probes
        ]
        enrol = cost(lambda: gallery.enroll(f"new {(n := next(newcomers))}", stand_in_face(n)))
    return (search, enrol), probes, found


def search_by_faiss(recognizer, people, probes, found):
    """The cost of FAISS's exact search, on whichever number of threads suits it."""
    import faiss

    flat = faiss.IndexFlatIP(recognizer.dimension)
    for _, vectors in batches(people, recognizer.dimension):
        flat.add(vectors)
    queries = [probe.vector[None] for probe in probes]
    if flat.search(np.vstack(queries), 5)[1].tolist() != found:
        raise AssertionError(f"FAISS finds another five best among {people:,} people.")
    costs = []
    for threads in (1, len(CORES)):
        faiss.omp_set_num_threads(threads)
        costs.append(cost(partial(flat.search, k=5), queries))
    return min(costs)


def rows(folder):
    recognizer = StandInRecognizer(dimension=Recognizer().dimension)
    paths = {people: folder / f"random-{people}.db" for people in SIZES}
    results = {people: measure(path, recognizer, people) for people, path in paths.items()}
    loads = [partial(load, paths[people], recognizer) for people in SIZES[-2:]]
    opening, large_opening = in_turn(*loads, rounds=5)
    first_page, searched_page = listing(paths[SIZES[-2]])
    for path in paths.values():
        path.unlink()
    # FAISS comes last, so that its memory is not counted as Nasion's.
    for people, ((search, _), *answers) in results.items():
        large = results[10 * people][0][0] if 10 * people in results else None
        theirs = search_by_faiss(recognizer, people, *answers)
        yield row(f"Search {people:,} people", search, "FAISS, flat index", theirs, large)
    enrol, large_enrol = (results[people][0][1] for people in SIZES[-2:])
    yield row(f"Load the index of {SIZES[-2]:,}, once a process", opening, large=large_opening)
    yield row(f"Enrol one more beside {SIZES[-2]:,}", enrol, large=large_enrol)
    yield row(f"List a page of {SIZES[-2]:,} people, the first time", first_page)
    yield row(f"Find a page of {SIZES[-2]:,} people by name", searched_page)
