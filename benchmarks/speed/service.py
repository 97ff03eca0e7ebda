"""`nasion serve` on loopback, with the demo's people enrolled."""

import http.client
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice

import httpx
import psutil

import nasion
from benchmarks.speed import galleries, inputs
from benchmarks.speed.measuring import Cost, cost, memory_mb, row
from nasion.demo import CAMERA, PEOPLE, demo_scans
from nasion.gallery.storage.store import Store
from nasion.parallel import map_in_order

CLIENTS, ROUNDS, EACH = 32, 5, 400
CROWD = 100_000


@dataclass
class Server:
    process: psutil.Process
    port: int
    token: str


@contextmanager
def serving(folder, extras=0):
    """`nasion serve` in its own process, with the demo's people enrolled in folder/people.db.

    Its audit log is on, and its token is a named one, which is looked up for every request.

    Args:
        extras: How many more people to list. They have no scans.
    """
    (folder / "people.db").unlink(missing_ok=True)
    with nasion.Gallery(folder / "people.db") as gallery:
        for name, paths in demo_scans().items():
            gallery.enroll(name, nasion.read_scan(paths[0], CAMERA))
        token = gallery.create_token("benchmark", "administer")
    with (
        closing(Store(folder / "people.db", create=False)) as store,
        store.transaction("write") as tables,
    ):
        for person in range(extras):
            tables.add_person(galleries.name_of(person))
    command = [sys.executable, "-c", "from nasion.cli import main; main()", "serve", "--port", "0"]
    command += ["--gallery", folder / "people.db", "--camera", PEOPLE / "camera.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1]
            yield Server(psutil.Process(process.pid), int(port), token)
        finally:
            process.terminate()


def send(server, paths, requests, clients):
    """Count the statuses of `requests` identifications, sent over `clients` connections."""
    headers = {"Authorization": f"Bearer {server.token}"}
    uploads = [{"scan": (path.name, path.read_bytes())} for path in paths]
    forms = [httpx.Request("POST", "/identify", headers=headers, files=files) for files in uploads]

    def client(number):
        statuses = Counter()
        with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            for i in range(number, requests, clients):
                form = forms[i % len(forms)]
                connection.request("POST", "/identify", form.read(), form.headers)
                response = connection.getresponse()
                response.read()
                statuses[response.status] += 1
        return statuses

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients)), Counter())


def connect(server):
    headers = {"Authorization": f"Bearer {server.token}"}
    return httpx.Client(
        base_url=f"http://127.0.0.1:{server.port}", headers=headers, trust_env=False
    )


def cpu_seconds(process, job):
    before = sum(process.cpu_times()[:2])
    job()
    return sum(process.cpu_times()[:2]) - before


def single_requests(server, gallery, paths, label):
    """Each route's latency for one client, beside the library doing the same work."""
    name, other = gallery.names()[0], paths[0]

    def scan(path):
        return nasion.read_scan(path, CAMERA)

    routes = {
        "/identify": ({}, lambda path: gallery.identify(scan(path))),
        "/verify": ({"name": name}, lambda path: gallery.verify(name, scan(path))),
        "/compare": ({}, lambda path: gallery.recognizer.compare(scan(path), scan(other))),
    }
    with connect(server) as client:
        for route, (fields, direct) in routes.items():

            def post(path, route=route, fields=fields):
                uploads = {"scan": path} | ({"other": other} if route == "/compare" else {})
                files = {key: (file.name, file.read_bytes()) for key, file in uploads.items()}
                client.post(route, data=fields, files=files).raise_for_status()

            ours = cost(post, paths)._replace(peak_mb=memory_mb("VmHWM", server.process.pid))
            yield row(f"`{route}`, {label}, one client", ours, "The library", cost(direct, paths))


def crowd(server, gallery, paths):
    """CPU time a request under load, which leaves the clients' own work aside."""

    def library():
        scans = islice(cycle(paths), EACH // 4)
        list(map_in_order(lambda path: gallery.identify(nasion.read_scan(path, CAMERA)), scans))

    def service():
        if (statuses := send(server, paths, EACH, CLIENTS)) != {200: EACH}:
            raise AssertionError(f"The server answered {statuses}.")

    served = direct = 0.0
    for _ in range(ROUNDS):  # In turn, so that both meet the same machine.
        direct += cpu_seconds(psutil.Process(), library) / (ROUNDS * EACH // 4)
        served += cpu_seconds(server.process, service) / (ROUNDS * EACH)
    ours = Cost(served, memory_mb("VmHWM", server.process.pid), 0)
    job = f"`/identify`, 640×480, {CLIENTS} clients: CPU time a request"
    return row(job, ours, "The library", Cost(direct, 0, 0))


def listing(folder):
    """A searched page of a long list of people."""
    searches = ["", "jose", "muller", "khan priya", "o'connor 77", "e", "nobody"] * 3
    with serving(folder, CROWD) as server, connect(server) as client:

        def find(words):
            client.get("/people", params={"contains": words, "limit": 50}).raise_for_status()

        ours = cost(find, searches)._replace(peak_mb=memory_mb("VmHWM", server.process.pid))
    return row(f"`/people`, a searched page of 50 among {CROWD:,}", ours)


def rows(folder):
    with serving(folder) as server, nasion.Gallery(folder / "people.db") as gallery:
        for shape in (inputs.SMALL, inputs.VGA):
            paths = inputs.frames(inputs.dataset(folder, 40, 2, shape), "00")
            yield from single_requests(server, gallery, paths, inputs.size(shape))
        yield crowd(server, gallery, paths)
    yield listing(folder)
