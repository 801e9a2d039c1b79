"""Fixed experiments that the planner is measured and tuned by."""

from __future__ import annotations

from gpuplan.scenarios.studies.fragmentation import FRAGMENTATION
from gpuplan.scenarios.studies.lab import BUDGETS, GANGS, RACKS, RACKS_278, RACKS_278_MANY
from gpuplan.scenarios.studies.study import Study

STUDIES: dict[str, Study] = {
    "budgets": BUDGETS,
    "racks": RACKS,
    "racks-278": RACKS_278,
    "racks-278-many": RACKS_278_MANY,
    "fragmentation": FRAGMENTATION,
    "gangs": GANGS,
}
