"""Why a waiting job is left out of the snapshot."""

from __future__ import annotations


class Unplannable(Exception):
    """A job asks for something that a snapshot cannot express. The message is for its owner."""

    def __init__(self, message: str, reason: str = "unplannable") -> None:
        super().__init__(message)
        self.reason = reason
