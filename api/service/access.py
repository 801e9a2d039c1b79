"""Who may do what."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpuplan.api.service.errors import Refusal
from gpuplan.models.reading import InputError, read_document
from gpuplan.models.schema import fields
from gpuplan.models.schema.fields import Record


class Right(IntEnum):
    """Each includes those before it."""

    READ = 1
    PLAN = 2
    ADMIN = 3

    @property
    def variable(self) -> str:
        """The environment variable that holds its tokens."""
        return f"GPUPLAN_{self.name}_TOKEN"


@dataclass(frozen=True)
class Caller:
    """Whoever sent a request. By default anyone, on a service that has no tokens."""

    name: str | None = None
    right: Right = Right.ADMIN
    budget: str | None = None
    """The division whose share they divide."""
    cluster: str | None = None
    """The only one in which they do."""

    def edits(self, cluster: str) -> bool:
        """Whether they may change anything of its settings."""
        return self.right is Right.ADMIN or (self.budget is not None and self.cluster in (None, cluster))

    def require(self, needed: Right) -> None:
        """Refuses unless they have this right."""
        if self.right < needed:
            raise Refusal(403, f"This needs the {needed.name.lower()} token, not {self.name}.")


class _Entry(Record):
    name: fields.Id
    token: fields.Id
    right: Literal["read", "plan", "admin"] = "read"
    budget: fields.OptionalId = None
    cluster: fields.OptionalId = None

    @model_validator(mode="after")
    def _limits_hold(self) -> Self:
        if self.budget is not None and self.right != "read":
            raise ValueError(f"has a budget, which would not limit the right {self.right}; leave one of them out")
        if self.cluster is not None and self.budget is None:
            raise ValueError("has a cluster and no budget; only a manager is limited to a cluster")
        return self


class _File(Record):
    tokens: Annotated[list[_Entry], Field(min_length=1)]


class Tokens:
    """The tokens that the service accepts. With none, everyone may do everything."""

    def __init__(self) -> None:
        self._callers: dict[bytes, Caller] = {}

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Tokens:
        """Each variable holds one token or several, with commas between them. Raises ValueError."""
        tokens = cls()
        for right in Right:
            # An empty variable is refused: it is more often a secret that failed to load than a wish for no tokens.
            for token in environment[right.variable].split(",") if right.variable in environment else ():
                tokens._add(token.strip(), Caller(f"the {right.name.lower()} token", right), right.variable)
        return tokens

    def add_named(self, path: str) -> None:
        """Those of a file. Raises ValueError, which quotes nothing from it that could be a secret."""
        try:
            entries = read_document(path).validate(_File).tokens
        except InputError as error:
            raise InputError([replace(fault, value=None) for fault in error.faults], path) from None
        for entry in entries:
            caller = Caller(entry.name, Right[entry.right.upper()], entry.budget, entry.cluster)
            self._add(entry.token, caller, f"{path}: {entry.name}")

    def _add(self, token: str, caller: Caller, source: str) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise ValueError(f"{source} holds a token that is empty, has a space or is not ASCII.")
        if (other := self._callers.setdefault(token.encode(), caller)) != caller:
            raise ValueError(f"{source} repeats a token that {other.name} has. Use another.")

    def __bool__(self) -> bool:
        return bool(self._callers)

    def caller(self, authorization: str, password_allowed: bool) -> Caller:
        """Whose `Authorization` header this is. Refuses one that is nobody's."""
        if not self:
            return Caller()
        offered = _offered(authorization, password_allowed)
        held = [caller for token, caller in self._callers.items() if hmac.compare_digest(token, offered)]
        if not held:
            message = "Send a valid token as `Authorization: Bearer TOKEN`. In a browser, give it as the password."
            raise challenge(message, password_allowed)
        return held[0]


def challenge(message: str, password_allowed: bool = True) -> Refusal:
    """One scheme only: Chromium does not ask for a password if a header names two."""
    return Refusal(
        401, message, headers={"WWW-Authenticate": 'Basic realm="gpuplan"' if password_allowed else "Bearer"}
    )


def _offered(authorization: str, password_allowed: bool) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode()
    if scheme.lower() == "basic" and password_allowed:
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            pass
    return b""
