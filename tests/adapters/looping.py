"""A loop that runs beside a test."""

import threading
from contextlib import contextmanager

NEVER = 3600
"""An interval that no test outlasts, so that only events can bring an epoch."""


@contextmanager
def looping(loop):
    thread = threading.Thread(target=loop.run)
    thread.start()
    try:
        yield loop
    finally:
        loop.halt()
        thread.join()


def metric(loop, name):
    return loop.metrics.registry.get_sample_value(f"gpuplan_adapter_{name}")
