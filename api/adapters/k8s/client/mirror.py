"""A copy of all the objects of one kind. A short list is read afresh each time; a long one is kept by a watch."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Generic, NamedTuple, TypeVar

from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, fault
from gpuplan.api.adapters.k8s.objects.kinds import Json, ObjectKind, Reference

log = logging.getLogger(__name__)

Parsed = TypeVar("Parsed")

LONGEST_LAG = 5.0
"""The seconds that a watch may take to show a write of ours. After that the list is read afresh."""
CHECK_EVERY = 600.0
"""The seconds after which a watched list is compared with a fresh one."""


class _Entry(NamedTuple, Generic[Parsed]):
    version: str
    parsed: Parsed


class Mirror(Generic[Parsed]):
    """Parses only what has changed, and leaves out the objects for which `parse` returns None."""

    def __init__(self, server: Server, kind: ObjectKind, parse: Callable[[Json], Parsed | None]) -> None:
        self._server, self._kind, self._parse = server, kind, parse
        self._paths = [kind.path(version) for version in kind.versions]
        self._entries: dict[Reference, _Entry[Parsed]] = {}
        self._changed = threading.Condition()
        self._watcher: threading.Thread | None = None
        self._expected: dict[Reference, Callable[[Parsed], bool]] = {}
        self._may_watch = True
        self._long = False
        self._bell: tuple[Callable[[], None], Callable[[Parsed], object]] | None = None
        self._touched: set[Reference] | None = None
        """What the watch has reported since a check began."""
        self._check_at = math.inf

    def read(self) -> dict[Reference, Parsed]:
        """The objects, with every write that was announced to `expect`. A kind that is not served has none."""
        with self._changed:
            current = self._changed.wait_for(
                lambda: not (self._watcher and self._long) or self._caught_up(), LONGEST_LAG
            )
            if not current:
                self._watcher = None
            self._expected.clear()
            if not (self._watcher and self._long):
                self._list()
            elif time.monotonic() > self._check_at:
                self._check_at, self._touched = time.monotonic() + CHECK_EVERY, set()
                threading.Thread(target=self._check, args=(self._paths[0], dict(self._entries)), daemon=True).start()
            return {key: entry.parsed for key, entry in self._entries.items()}

    def follow(self, ring: Callable[[], None], salient: Callable[[Parsed], object]) -> None:
        """From the next reading on, call `ring` when an object comes, goes, or changes in what is `salient`."""
        self._bell = ring, salient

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
        self._entries, self._long, self._check_at = entries, pages > 1, time.monotonic() + CHECK_EVERY
        # A watch that only rings may be behind the list, so a list that has grown long gets a new one.
        if self._may_watch and (self._long or (self._bell and not self._watcher)):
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
        key = self._key(item)
        old, new = self._entries.get(key), None if change == "DELETED" else self._entry(item)
        if new:
            self._entries[key] = new
        else:
            self._entries.pop(key, None)
        if self._touched is not None:
            self._touched.add(key)
        self._changed.notify_all()
        if self._bell:
            ring, salient = self._bell
            if (old and salient(old.parsed)) != (new and salient(new.parsed)):
                ring()

    def _check(self, path: str, before: Mapping[Reference, _Entry[Parsed]]) -> None:
        """Runs in a thread. If a fresh list differs where the watch has said nothing, the next reading lists afresh."""
        listed: dict[Reference, str] = {}
        with suppress(ApiError, RuntimeError, *MALFORMED):
            for page in self._server.pages(path):
                listed |= {
                    self._key(item): one.version for item in page.get("items") or [] if (one := self._entry(item))
                }
            time.sleep(LONGEST_LAG)
            with self._changed:
                differences = listed.items() ^ {key: entry.version for key, entry in before.items()}.items()
                if missed := {key for key, _ in differences} - (self._touched or set()):
                    log.warning("the watch has missed %d %s, so they are listed afresh", len(missed), self._kind.plural)
                    self._watcher = None
        self._touched = None
