"""Python's cycle collector, held off while a large cluster is read or planned."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import MethodType
from typing import TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., object])


@contextmanager
def collector_paused() -> Iterator[None]:
    """A long queue is a million new objects, none of them garbage. Going through them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def remembered(method: _Method) -> _Method:
    """A cache of an object's method, to keep on that object. `cache` alone makes a cycle, which holds a whole epoch."""
    bound = cast(MethodType, method)
    return cast(_Method, cache(partial(bound.__func__, weakref.proxy(bound.__self__))))
