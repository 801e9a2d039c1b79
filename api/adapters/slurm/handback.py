"""The way back: every job of the planner's returns to Slurm's own scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpuplan.api.adapters.cluster import ClusterError
from gpuplan.api.adapters.slurm import ownership
from gpuplan.api.adapters.slurm.commands import Slurm
from gpuplan.api.adapters.slurm.records import JobRecord
from gpuplan.api.adapters.slurm.stamp import Stamp, read_stamp


class Outcome(NamedTuple):
    job: str
    words: str
    done: bool = True


def hand_back(slurm: Slurm) -> Iterator[Outcome]:
    for record in slurm.state().jobs:
        stamp = read_stamp(record.admin_comment)
        if stamp and (record.pending or (record.holds_nodes and not record.completing)):
            handle = ownership.handle_of(record)
            try:
                yield Outcome(handle, _return(slurm, handle, record, stamp))
            except ClusterError as error:
                yield Outcome(handle, str(error), done=False)


def _return(slurm: Slurm, handle: str, record: JobRecord, stamp: Stamp) -> str:
    """The stamp goes last, so that a second try finds whatever the first one left."""
    update, words = ("scontrol", "update", f"JobId={handle}"), "runs on"
    if record.pending and stamp.excluded is not None:
        slurm.run(*update, f"ExcNodeList={stamp.excluded}")
    if record.pending and ownership.held_by_person(record):
        words = "stays held, as a person asked"
    elif record.pending:
        slurm.run("scontrol", "release", handle)
        words = "released"
    slurm.run(*update, f"AdminComment={stamp.earlier}")
    return words
