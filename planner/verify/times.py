"""The verifier keeps times as seconds since 1970."""

from __future__ import annotations

import math

NEVER = math.inf
GRACE = 300.0
"""How long after its plan a run may begin, as its victims exit and it is launched."""


def after(time: float, seconds: float) -> float:
    """So much later, to the microsecond that a snapshot can state."""
    later = time + seconds
    return round(later, 6) if later % 1 else later
