"""The adapter's Prometheus metrics."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

_SECONDS = (0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30, 60)


class Metrics:
    """One loop's, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.epoch_seconds = Histogram(
            "gpuplan_adapter_epoch_seconds",
            "From the reading of the cluster to the plan's last step.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.start_delay = Histogram(
            "gpuplan_adapter_start_delay_seconds",
            "From the event that let a job start to its release.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.idle = Counter(
            "gpuplan_adapter_idle_gpu_seconds",
            "A started job's GPUs, times the seconds from the event that let it start until it ran.",
            registry=registry,
        )
        self.marks = Counter("gpuplan_adapter_marks", "Marks written on jobs.", registry=registry)
