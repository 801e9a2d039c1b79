"""The signal that a job asks for with `--signal`, and the command that warns it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from gpuplan.api.adapters.slurm.read.records import JobRecord

_SPEC = r"""["']?(?:([BRbr]{1,2}):)?([A-Za-z0-9]{1,12})(?:@(\d{1,5}))?["']?(?:\s|$)"""
_NOTED = re.compile(f"^{_SPEC}")
_ON_COMMAND_LINE = re.compile(rf"\s--signal[= ]{_SPEC}")
_DEFAULT_SECONDS = 60
_SIGNALS = {
    *("HUP", "INT", "QUIT", "ABRT", "KILL", "ALRM", "TERM", "USR1", "USR2", "URG", "CONT", "TSTP", "TTIN", "TTOU"),
    *("XCPU", *map(str, range(1, 65))),
}


class Signal(NamedTuple):
    """`--signal=B:USR1@120`."""

    name: str
    seconds: int
    to_script: bool
    """It goes to the batch script alone, and not to the job's steps."""


def signal_of(job: JobRecord) -> Signal | None:
    """Slurm does not report it. The site's plugins note it, and 25.11 shows the command line."""
    return _find(_NOTED, job.note("signal") or "") or _find(_ON_COMMAND_LINE, job.submit_line.partition(" --wrap")[0])


def warning_commands(job: JobRecord, handle: str, grace: float) -> list[tuple[str, ...]]:
    """As when Slurm preempts: the job's own signal, or else, under a `GraceTime`, SIGTERM to its steps."""
    if signal := signal_of(job):
        target = ("--batch",) if signal.to_script and job.batch_flag else ()
        return [("scancel", f"--signal={signal.name}", *target, handle)]
    return [("scancel", f"--signal={name}", handle) for name in ("CONT", "TERM")] if grace else []


@lru_cache(maxsize=4096)
def _find(pattern: re.Pattern[str], text: str) -> Signal | None:
    found = pattern.search(text)
    # Owners can write this note, and a job whose warning always failed could never be stopped.
    if not found or found[2].upper().removeprefix("SIG") not in _SIGNALS:
        return None
    return Signal(found[2].upper(), int(found[3] or _DEFAULT_SECONDS), "B" in (found[1] or "").upper())
