"""A module for each rule and each kind of figure. Its function bears the rule's name, and yields what breaks it."""

from gpuplan.planner.verify.rules.booking import booking
from gpuplan.planner.verify.rules.budgets import budgets
from gpuplan.planner.verify.rules.capacity import capacity
from gpuplan.planner.verify.rules.charged import charged
from gpuplan.planner.verify.rules.drain import drain
from gpuplan.planner.verify.rules.eligibility import eligibility
from gpuplan.planner.verify.rules.funded_first import funded_first
from gpuplan.planner.verify.rules.gang import gang
from gpuplan.planner.verify.rules.maintenance import maintenance
from gpuplan.planner.verify.rules.no_idle_room import no_idle_room
from gpuplan.planner.verify.rules.no_needless_victim import no_needless_victim
from gpuplan.planner.verify.rules.notice import notice
from gpuplan.planner.verify.rules.objective import objective
from gpuplan.planner.verify.rules.priority import priority
from gpuplan.planner.verify.rules.protection import protection
from gpuplan.planner.verify.rules.reservation import reservation
from gpuplan.planner.verify.rules.resize import resize
from gpuplan.planner.verify.rules.rights import rights
from gpuplan.planner.verify.rules.segment import segment
from gpuplan.planner.verify.rules.share import share
from gpuplan.planner.verify.rules.sif import sif
from gpuplan.planner.verify.rules.turn import turn
from gpuplan.planner.verify.rules.waits import waits

RULES = (
    *(gang, resize, capacity, eligibility, segment, protection, drain, reservation, maintenance, booking, notice, sif),
    *(no_needless_victim, no_idle_room, funded_first, share, turn, priority),
    *(waits, charged, budgets, rights, objective),
)
