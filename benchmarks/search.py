"""Time `Gallery.identify` over many random templates, beside FAISS's flat index.

    python -m benchmarks.search [--people 1000000] [--dimension 128]

Nasion runs first, so that the peak memory is its own. Needs the benchmark extra.
"""

import argparse
import resource
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.stand_in import StandInRecognizer, stand_in_face
from nasion.gallery import Gallery
from nasion.gallery.store import Store, Templates
from nasion.parallel import core_count

BATCH, SHARED = 10_000, 3.0


def batches(people, dimension):
    """Seeded unit vectors that crowd as the default model's do: strangers score about 0.9."""
    for start in range(0, people, BATCH):
        shape = min(BATCH, people - start), dimension
        vectors = np.random.default_rng(start).standard_normal(shape, np.float32) + SHARED
        yield start, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def build(path, recognizer, people):
    """A gallery of templates with no scans behind them, which a search never reads."""
    with closing(Store(path, create=True)) as store:
        store.database.run("PRAGMA cache_size = -100000")
        with store.transaction(write=True):
            store.switch_model(recognizer.model_id, recognizer.name)
            for start, vectors in batches(people, recognizer.dimension):
                for person, row in enumerate(np.insert(vectors, 0, 1, axis=1), start):
                    key = store.add_person(str(person))
                    store.add_templates(key, store.model_id, Templates(row, row[None]))
        store.database.run("PRAGMA shrink_memory")


def make_probes(recognizer, people, count):
    """Half are noisy copies of enrolled templates; half are strangers, whose race is closest."""
    _, enrolled = next(batches(people, recognizer.dimension))
    random = np.random.default_rng(1)
    vectors = (
        random.normal(size=(count, recognizer.dimension)) + SHARED
    ) / recognizer.dimension**0.5
    vectors[::2] += 6 * random.choice(enrolled, len(vectors[::2]))
    return [recognizer.template(vector) for vector in vectors]


def timed(job, *arguments):
    started = time.perf_counter()
    result = job(*arguments)
    return result, time.perf_counter() - started


def median_ms(job, probes):
    job(probes[0])
    results, seconds = zip(*(timed(job, probe) for probe in probes), strict=True)
    return results, 1000 * np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1_000_000, help="at least 100,000")
    parser.add_argument("--dimension", type=int, default=128)
    parser.add_argument("--probes", type=int, default=100)
    options = parser.parse_args()
    recognizer = StandInRecognizer(dimension=options.dimension)
    probes = make_probes(recognizer, options.people, options.probes)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "people.db")
        build(path, recognizer, options.people)
        with Gallery(path, recognizer) as gallery, Gallery(path, recognizer) as other:
            _, load_s = timed(gallery.prepare)
            found, our_ms = median_ms(gallery.identify, probes)
            _, enrol_s = timed(gallery.enroll, "newcomer", stand_in_face(1))
            newcomer, next_s = timed(gallery.identify, stand_in_face(1, take=1))
            other.remove("newcomer")
            gone, removed_s = timed(gallery.identify, stand_in_face(1, take=1))
            assert (newcomer.name, gone.name) == ("newcomer", None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / (1e6 if sys.platform == "darwin" else 1e3)

    import faiss

    flat = faiss.IndexFlatIP(options.dimension)
    for _, vectors in batches(options.people, options.dimension):
        flat.add(vectors)
    faiss_ms = np.inf
    for threads in {1, core_count()}:  # FAISS gets whichever suits it.
        faiss.omp_set_num_threads(threads)
        exact, ms = median_ms(lambda probe: flat.search(probe.vector[None], 5)[1][0], probes)
        faiss_ms = min(faiss_ms, ms)
    ours = np.array([[int(c.name) for c in result.candidates] for result in found])
    same = ours == np.array(exact)

    print(f"{options.people:,} templates of {options.dimension} numbers, {len(probes)} probes")
    print(f"Same best match as FAISS: {same[:, 0].sum()}; same five: {same.all(axis=1).sum()}")
    print(f"Nasion {our_ms:.1f} ms; FAISS {faiss_ms:.1f} ms; {faiss_ms / our_ms:.1f}x faster")
    print(f"First load {load_s:.1f} s; peak memory {peak_mb:.0f} MB")
    print(f"Enrolling one more {1000 * enrol_s:.0f} ms; the next search {1000 * next_s:.0f} ms")
    print(f"The search after another connection's removal {1000 * removed_s:.0f} ms")


if __name__ == "__main__":
    main()
