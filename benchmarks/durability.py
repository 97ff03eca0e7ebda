"""Kill a gallery's writer, fill its disk and crowd it, then see whether anything was lost.

    python -m benchmarks.durability [--kills 200] [--small-disk FOLDER]

It fails with an AssertionError at the first loss. Needs fork, so not Windows.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from benchmarks.stand_in import StandInRecognizer, stand_in_face
from nasion.gallery import Gallery, StorageError
from nasion.gallery.storage.store import Store

FORK = multiprocessing.get_context("fork")  # Children start warm, with nothing to import.


def holds(location, model, takes):
    """Whether a gallery has exactly this model and these people, each with so many scans."""
    with closing(Store(location, create=False)) as store, store.transaction() as tables:
        tables.check()
        people = tables.people(tables.everybody())
        found = tables.model_name, {int(person.name): person.scans for person in people}
        if found != (model, takes) or tables.count() != len(takes):
            return False
    with Gallery(location, StandInRecognizer(model)) as gallery:
        for person, count in takes.items():
            given = {stand_in_face(person, take).points_mm.tobytes() for take in range(count)}
            assert {face.points_mm.tobytes() for face in gallery.faces(str(person))} == given
            assert gallery.identify(stand_in_face(person, 999)).name == str(person)
    return True


def churn(location, model, takes, seed, log):
    """Change the gallery for ever, logging each change's outcome before it and None after it."""
    chance, takes = random.Random(seed), dict(takes)
    gallery = Gallery(location, StandInRecognizer(model))
    while True:
        action = chance.choices(["enrol", "remove", "re-embed"], [12, 10, 1])[0]
        if action == "enrol":
            person = chance.randrange(200)
            takes[person] = takes.get(person, 0) + 1
            log.send((action, model, takes))
            gallery.enroll(str(person), stand_in_face(person, takes[person] - 1))
        elif action == "remove" and len(takes) > 50:
            person = chance.choice(list(takes))
            del takes[person]
            log.send((action, model, takes))
            gallery.remove(str(person))
        elif action == "re-embed":
            gallery.close()
            model = "second" if model == "first" else "first"
            log.send((action, model, takes))
            gallery = Gallery(location, StandInRecognizer(model))
            gallery.migrate()
        else:
            continue
        log.send(None)


def enrol_people(location, people):
    with Gallery(location, StandInRecognizer()) as gallery:
        for person in people:
            gallery.enroll(str(person), stand_in_face(person))
    return dict.fromkeys(people, 1)


def survive_kills(location, kills):
    """SIGKILL a writer until `kills` of them fell inside a change; count them by change."""
    state, chance, hits = ("first", enrol_people(location, range(70))), random.Random(0), Counter()
    for seed in range(3 * kills):
        reader, writer = FORK.Pipe(duplex=False)
        child = FORK.Process(target=churn, args=(location, *state, seed, writer))
        child.start()
        writer.close()
        messages = [reader.recv()]
        time.sleep(chance.uniform(0, 0.06))
        child.kill()
        child.join()
        assert child.exitcode == -9, "the writer failed by itself"
        with reader, suppress(EOFError):
            while True:
                messages.append(reader.recv())
        if acknowledged := len(messages) // 2:
            state = messages[2 * acknowledged - 2][1:]
        possible = [state]
        if unfinished := messages[-1]:
            hits[unfinished[0]] += 1
            possible.append(unfinished[1:])
        state = next((state for state in possible if holds(location, *state)), None)
        assert state, f"kill {seed} lost a change, or left half of one"
        if hits.total() == kills:
            break
    return hits


def fill(path, limit_bytes, result):
    if limit_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))
    takes, model, messages = {}, "first", []
    try:
        for person in range(100_000):
            takes |= enrol_people(path, [person])
    except StorageError as error:
        messages.append(str(error))
    try:
        with Gallery(path, StandInRecognizer("second")) as gallery:
            gallery.migrate()
        model = "second"
    except StorageError as error:
        messages.append(str(error))
    result.put((model, takes, messages))


def survive_full_disk(path, limit_bytes=None):
    """Enrol until there is no room, then try to re-embed; return who was stored and the errors."""
    result = FORK.Queue()
    child = FORK.Process(target=fill, args=(path, limit_bytes, result))
    child.start()
    model, takes, messages = result.get(timeout=300)
    child.join()
    assert holds(path, model, takes), "a full disk lost a change"
    return len(takes), messages


def survive_crowd(location, processes, people_each):
    """Start a gallery and enrol into it from several processes at once."""
    shares = np.arange(processes * people_each).reshape(processes, -1).tolist()
    with FORK.Pool(processes) as pool:
        enrolled = pool.starmap(enrol_people, [(location, share) for share in shares], chunksize=1)
    takes = {person: 1 for share in enrolled for person in share}
    assert holds(location, "first", takes), "enrolling at once lost somebody"
    return len(takes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--people-each", type=int, default=100)
    parser.add_argument(
        "--small-disk",
        help="a folder on a file system of a few MB, to fill in place of a file size limit",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hits = survive_kills(Path(folder, "killed.db"), options.kills)
        print(f"{hits.total()} kills inside a change, nothing lost: {dict(hits)}")
        count = survive_crowd(Path(folder, "crowded.db"), 8, options.people_each)
        print(f"8 processes enrolled {count} people at once, nobody lost")
    with tempfile.TemporaryDirectory(dir=options.small_disk) as folder:
        limit = None if options.small_disk else 1_000_000
        count, messages = survive_full_disk(Path(folder, "full.db"), limit)
        print(f"No room after {count} people, nobody lost", *messages, sep="\n  ")


if __name__ == "__main__":
    main()
