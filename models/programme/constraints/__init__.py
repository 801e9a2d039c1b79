"""The programme's rows: a module for each rule. A row's name starts with its rule.

Some rules need no row. A job that must `drain` has no variable for staying, one within its `share` none for leaving,
and none has a variable on nodes that `maintenance`, a `booking` or another's reservation keeps it off.
"""

from gpuplan.models.programme.constraints.capacity import capacity
from gpuplan.models.programme.constraints.eligibility import eligibility
from gpuplan.models.programme.constraints.gang import gang
from gpuplan.models.programme.constraints.priority import priority
from gpuplan.models.programme.constraints.protection import protection
from gpuplan.models.programme.constraints.rights import rights
from gpuplan.models.programme.constraints.segment import segment
from gpuplan.models.programme.constraints.share import share
from gpuplan.models.programme.constraints.sif import sif

RULES = (gang, segment, capacity, eligibility, protection, rights, share, priority, sif)
