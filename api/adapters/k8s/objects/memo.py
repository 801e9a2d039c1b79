"""Most of a large cluster is the same from one reading to the next, and so is what was worked out from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Memo:
    """Keeps a result for as long as each reading asks for it. A pod or node that has changed is a new key."""

    def __init__(self) -> None:
        self._last: dict[Hashable, Any] = {}
        self._present: dict[Hashable, Any] = {}

    def next_reading(self) -> None:
        """Forget what the reading just past did not ask for."""
        self._last, self._present = self._present, {}

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """What `make` returns. The key must hold all that this depends on."""
        result: Result | None = self._present.get(key)
        if result is None:
            result = self._last.get(key)
            result = self._present[key] = make() if result is None else result
        return result
