"""Load `nasion serve` on loopback, and set its throughput beside the library's own.

    python -m benchmarks.service [--requests 10000] [--clients 32]

Both identify the demo's generated depth frames from their bytes. The ratio of CPU times leaves the
load generator aside; the ratio of rates does not, since it shares the server's cores.
"""

import argparse
import http.client
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import psutil

import nasion
from nasion.demo import CAMERA, PEOPLE, demo_scans
from nasion.parallel import map_in_order

TOKEN = secrets.token_urlsafe()


@dataclass
class Server:
    process: psutil.Process
    port: int


@contextmanager
def serving(folder):
    """`nasion serve` in its own process, with the demo's people enrolled in folder/people.db."""
    with nasion.Gallery(folder / "people.db") as gallery:
        for name, paths in demo_scans().items():
            gallery.enroll(name, nasion.read_scan(paths[0], CAMERA))
    command = [sys.executable, "-c", "from nasion.cli import main; main()", "serve", "--port", "0"]
    command += ["--gallery", folder / "people.db", "--camera", PEOPLE / "camera.json"]
    environment = os.environ | {"NASION_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1]
            yield Server(psutil.Process(process.pid), int(port))
        finally:
            process.terminate()


def send(server, paths, requests, clients):
    """Count the statuses of `requests` identifications, sent over `clients` connections."""
    headers = {"Authorization": f"Bearer {TOKEN}"}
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


def measured(process, job):
    """A job's result, its seconds, and the CPU seconds that a process spent meanwhile."""
    wall, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    result = job()
    return result, time.perf_counter() - wall, sum(process.cpu_times()[:2]) - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    options = parser.parse_args()
    paths = [path for paths in demo_scans().values() for path in paths]
    rounds, statuses, memory_mb, served, direct = 10, Counter(), [], np.zeros(2), np.zeros(2)
    each = options.requests // rounds
    few = max(each // 10, len(paths))

    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as server,
        nasion.Gallery(Path(folder, "people.db")) as gallery,
    ):

        def library():
            scans = islice(cycle(paths), few)
            return list(
                map_in_order(lambda p: gallery.identify(nasion.read_scan(p, CAMERA)), scans)
            )

        library()
        send(server, paths, 2 * options.clients, options.clients)
        for _ in range(rounds):  # In turn, so that both meet the same machine.
            direct += measured(psutil.Process(), library)[1:]
            counts, *cost = measured(
                server.process, lambda: send(server, paths, each, options.clients)
            )
            statuses += counts
            served += cost
            memory_mb.append(round(server.process.memory_info().rss / 1e6))

    served, direct = served / (rounds * each), direct / (rounds * few)
    print(f"{options.clients} clients; statuses {dict(statuses)}")
    print(f"Server memory after each tenth, MB: {memory_mb}")
    for label, (wall, cpu) in (("Library", direct), ("Service", served)):
        print(f"{label}: {1 / wall:.0f} a second, {1000 * cpu:.2f} ms of CPU each")
    by_rate, by_cpu = direct / served
    print(f"Service over library: {by_cpu:.0%} by CPU time, {by_rate:.0%} by rate")


if __name__ == "__main__":
    main()
