"""Who may do what."""

from __future__ import annotations

import base64
import hmac
import re
from collections.abc import Mapping
from enum import IntEnum

from gpuplan.api.service.errors import Refusal


class Right(IntEnum):
    """Each includes those before it."""

    READ = 1
    PLAN = 2
    ADMIN = 3

    @property
    def variable(self) -> str:
        """The environment variable that holds its tokens."""
        return f"GPUPLAN_{self.name}_TOKEN"


class Tokens:
    """The tokens that the service accepts. With none, everyone may do everything."""

    def __init__(self, rights: Mapping[str, Right] | None = None) -> None:
        self._rights = {token.encode(): right for token, right in (rights or {}).items()}

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Tokens:
        """Each variable holds one token or several, with commas between them."""
        rights: dict[str, Right] = {}
        for right in Right:
            if right.variable not in environment:
                continue
            # An empty variable is refused: it is more often a secret that failed to load than a wish for no tokens.
            for token in map(str.strip, environment[right.variable].split(",")):
                if not re.fullmatch(r"[!-~]+", token):
                    raise ValueError(f"{right.variable} holds a token that is empty, has a space or is not ASCII.")
                if rights.setdefault(token, right) != right:
                    raise ValueError(f"{right.variable} repeats a token of {rights[token].variable}. Use another.")
        return cls(rights)

    def __bool__(self) -> bool:
        return bool(self._rights)

    def require(self, needed: Right, method: str, authorization: str) -> None:
        """Refuses a request whose `Authorization` header does not give this right."""
        if not self:
            return
        # A browser sends a remembered password unasked, so that form is good for looking only.
        looking = method in ("GET", "HEAD")
        offered = _offered(authorization, looking)
        held = [right for token, right in self._rights.items() if hmac.compare_digest(token, offered)]
        if not held:
            # One scheme only: Chromium does not ask for a password if a header names two.
            challenge = 'Basic realm="gpuplan"' if looking else "Bearer"
            message = "Send a valid token as `Authorization: Bearer TOKEN`. In a browser, give it as the password."
            raise Refusal(401, message, headers={"WWW-Authenticate": challenge})
        if held[0] < needed:
            raise Refusal(403, f"This needs the {needed.name.lower()} token, not the {held[0].name.lower()} token.")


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
