"""`.ci/run` sets GPUPLAN_TEST_THOROUGH, for every seed of the property tests and for short runs of the tools."""

import os

THOROUGH = "GPUPLAN_TEST_THOROUGH" in os.environ


def some(seeds):
    """The first third, unless all are asked for."""
    return seeds if THOROUGH else seeds[: len(seeds) // 3]
