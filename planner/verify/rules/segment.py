"""The rule `segment`: each segment lies in one domain, and `within` and `distinct_domains` hold."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def segment(out: Outcome) -> Iterator[str]:
    yield from (message for rule, message in out.shape_faults if rule == "segment")
