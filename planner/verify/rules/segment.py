"""The rule `segment`: each segment lies in one domain, and `within` and `distinct_domains` hold."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def segment(out: Outcome) -> Iterator[str]:
    """For the jobs that start or move. A running job may lie anyhow."""
    yield from (fault.message for fault in out.shape_faults if fault.rule == "segment")
