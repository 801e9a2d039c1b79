"""A copy of all the objects of one kind. A short list is read afresh each time; a long one is kept by a watch."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Generic, NamedTuple, TypeVar

from gpuplan.api.adapters.k8s.kinds import Kind, Reference
from gpuplan.api.adapters.k8s.objects import MALFORMED, fault
from gpuplan.api.adapters.k8s.server import ApiError, Json, Server

log = logging.getLogger(__name__)

Parsed = TypeVar("Parsed")

LONGEST_LAG = 5.0
"""The seconds that a watch may take to show a write of ours. After that the list is read afresh."""


class _Entry(NamedTuple, Generic[Parsed]):
    version: str
    parsed: Parsed


class Mirror(Generic[Parsed]):
    """Parses only what has changed, and leaves out the objects for which `parse` returns None."""

    def __init__(self, server: Server, kind: Kind, parse: Callable[[Json], Parsed | None]) -> None:
        self._server, self._kind, self._parse = server, kind, parse
        self._paths = [kind.path(version) for version in kind.versions]
        self._entries: dict[Reference, _Entry[Parsed]] = {}
        self._changed = threading.Condition()
        self._watcher: threading.Thread | None = None
        self._expected: dict[Reference, Callable[[Parsed], bool]] = {}
        self._may_watch = True

    def read(self) -> dict[Reference, Parsed]:
        """The objects, with every write that was announced to `expect`. A kind that is not served has none."""
        with self._changed:
            current = self._changed.wait_for(lambda: not self._watcher or self._caught_up(), LONGEST_LAG)
            if not current:
                self._watcher = None
            self._expected.clear()
            if not self._watcher:
                self._list()
            return {key: entry.parsed for key, entry in self._entries.items()}

    def expect(self, key: Reference, shows: Callable[[Parsed], bool]) -> None:
        """Announce a write. The next reading waits until the object shows it, or is gone."""
        with self._changed:
            self._expected[key] = shows

    def close(self) -> None:
        """End the watch. A later reading starts a new one."""
        with self._changed:
            self._watcher = None

    def _caught_up(self) -> bool:
        return all(
            key not in self._entries or shows(self._entries[key].parsed) for key, shows in self._expected.items()
        )

    def _list(self) -> None:
        """Tries the kind's versions in turn, and remembers the one that is served."""
        for path in list(self._paths):
            try:
                self._list_at(path)
            except ApiError as error:
                if error.status != HTTPStatus.NOT_FOUND or not self._kind.group:
                    raise
            else:
                self._paths.sort(key=lambda each: each != path)
                return
        self._entries = {}

    def _list_at(self, path: str) -> None:
        entries, pages, version = {}, 0, ""
        for page in self._server.pages(path):
            pages, version = pages + 1, page["metadata"]["resourceVersion"]
            entries.update({self._key(item): entry for item in page.get("items") or [] if (entry := self._entry(item))})
        self._entries = entries
        if pages > 1 and self._may_watch:
            self._watcher = threading.Thread(target=self._follow, args=(path, version), name=path, daemon=True)
            self._watcher.start()

    def _key(self, item: Json) -> Reference:
        return self._kind.named(item["metadata"].get("namespace") or "default", item["metadata"]["name"])

    def _entry(self, item: Json) -> _Entry[Parsed] | None:
        version = item["metadata"]["resourceVersion"]
        if (known := self._entries.get(self._key(item))) and known.version == version:
            return known
        try:
            parsed = self._parse(item)
        except MALFORMED as error:
            raise ApiError(f"{item['metadata']['name']} cannot be read: {fault(error)}") from error
        return None if parsed is None else _Entry(version, parsed)

    def _follow(self, path: str, version: str) -> None:
        """Runs in a thread. Whatever ends it, the next reading lists afresh."""
        this = threading.current_thread()
        try:
            while self._watcher is this:
                for event in self._server.watch(path, version):
                    with self._changed:
                        if self._watcher is not this or event["type"] == "ERROR":
                            return
                        self._apply(event["type"], event["object"])
                    version = event["object"]["metadata"]["resourceVersion"]
        # httpx raises RuntimeError once its client has been closed.
        except (ApiError, RuntimeError, *MALFORMED) as error:
            if isinstance(error, ApiError) and error.status == HTTPStatus.FORBIDDEN:
                self._may_watch = False
                log.warning("%s are listed afresh each time; apply the manifests again: %s", self._kind.plural, error)
        finally:
            with self._changed:
                if self._watcher is this:
                    self._watcher = None
                self._changed.notify_all()

    def _apply(self, change: str, item: Json) -> None:
        if change == "BOOKMARK":
            return
        if change != "DELETED" and (entry := self._entry(item)):
            self._entries[self._key(item)] = entry
        else:
            self._entries.pop(self._key(item), None)
        self._changed.notify_all()
