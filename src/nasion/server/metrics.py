"""Prometheus metrics. No label holds a name or anything else that a client chose."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "nasion_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "nasion_request_seconds", "Time to answer.", ["route"], registry=registry
        )
        self.decisions = Counter(
            "nasion_decisions", "Matches and non-matches.", ["route", "match"], registry=registry
        )
        self.queued = Gauge("nasion_queued", "Requests in progress.", registry=registry)
        self.people = Gauge("nasion_people", "People who are searched.", registry=registry)
