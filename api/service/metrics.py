"""What `/metrics` reports."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 2.5, 5, 10, 30, 60)


class Metrics:
    """One process's counters. A label takes few values: a route's pattern, never its path."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("gpuplan_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "gpuplan_request_seconds", "Time to answer a request.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.plans = Counter("gpuplan_plans", "Plans made.", ["engine", "status"], registry=registry)
        self.plan_seconds = Histogram(
            "gpuplan_plan_seconds", "Time inside the planner.", ["engine"], buckets=_SECONDS, registry=registry
        )
        self.in_flight = Gauge("gpuplan_plans_in_flight", "Plans being made or queued.", registry=registry)
        self.workers = Gauge("gpuplan_workers_ready", "Worker processes that are warm.", registry=registry)
        self.worker_exits = Counter("gpuplan_worker_exits", "Workers that died or were killed.", registry=registry)
        self.epoch_stored = Gauge(
            "gpuplan_last_epoch_timestamp_seconds", "When an epoch was last stored.", ["cluster"], registry=registry
        )
