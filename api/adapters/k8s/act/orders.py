"""An operator's orders to expedite jobs. They lie in the adapter's own namespace, where no job's owner can write."""

from __future__ import annotations

from collections.abc import Mapping
from difflib import get_close_matches
from http import HTTPStatus

from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.k8s.read.records import key_of
from gpuplan.api.adapters.k8s.translate.gangs import Gang

_LABEL = "gpuplan/orders-for"


class Orders:
    """One ConfigMap. An entry holds a job's id and its pods' owners, so that a later job of that name gains nothing."""

    def __init__(self, server: Server, namespace: str, scheduler: str) -> None:
        self._server, self._scheduler = server, scheduler
        self._maps = f"/api/v1/namespaces/{namespace}/configmaps"
        self._name = f"{scheduler}-expedited"

    def load(self) -> dict[str, list[str]]:
        """The owners for each expedited job."""
        maps = self._server.items(self._maps, labels=f"{_LABEL}={self._scheduler}")
        entries = (text.split() for each in maps for text in (each.get("data") or {}).values())
        return {words[0]: words[1:] for words in entries if words}

    def change(self, job_id: str, expedite: bool, gangs: Mapping[str, Gang]) -> None:
        """Give or withdraw an order, and drop those for jobs that have gone. Raises `ValueError` for an unknown job."""
        orders = self.load()
        if job_id not in (gangs if expedite else orders):
            near = get_close_matches(job_id, gangs if expedite else orders, n=1, cutoff=0.4)
            remedy = f"did you mean {near[0]}?" if near else "`gpuplan k8s snapshot` lists the jobs"
            raise ValueError(f"no {'job' if expedite else 'expedited job'} is called {job_id}; {remedy}")
        data: dict[str, str | None] = {key_of(each): None for each in orders if each not in gangs}
        data[key_of(job_id)] = " ".join([job_id, *sorted(gangs[job_id].owners)]) if expedite else None
        try:
            self._server.write("PATCH", f"{self._maps}/{self._name}", {"data": data})
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            metadata = {"name": self._name, "labels": {_LABEL: self._scheduler}}
            self._server.write("POST", self._maps, {"metadata": metadata, "data": data})
