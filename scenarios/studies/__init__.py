"""Fixed experiments that the planner is measured and tuned by."""

from __future__ import annotations

from gpuplan.scenarios.studies import lab
from gpuplan.scenarios.studies.bending import ELASTIC, FAILURES
from gpuplan.scenarios.studies.calendar import CHECKPOINTS, MAINTENANCE
from gpuplan.scenarios.studies.forecast import FORECAST
from gpuplan.scenarios.studies.fragmentation import FRAGMENTATION
from gpuplan.scenarios.studies.study import Study

STUDIES: dict[str, Study] = {
    "budgets": lab.BUDGETS,
    "racks": lab.RACKS,
    "racks-278": lab.RACKS_278,
    "racks-278-many": lab.RACKS_278_MANY,
    "come-and-go": lab.COME_AND_GO,
    "mixed-fleet": lab.MIXED_FLEET,
    "small-teams": lab.SMALL_TEAMS,
    "maintenance": MAINTENANCE,
    "checkpoints": CHECKPOINTS,
    "elastic": ELASTIC,
    "failures": FAILURES,
    "forecast": FORECAST,
    "fragmentation": FRAGMENTATION,
    "gangs": lab.GANGS,
}
